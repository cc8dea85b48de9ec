mod footprints;
mod loading;
mod shapes;
mod support;
