mod loading;
mod shapes;
mod support;
