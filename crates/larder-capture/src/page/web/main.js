// Shows the figures that are in the file.

import { readData } from "./data.js";
import { showPage } from "./page.js";

showPage(readData());
