// Runs a WebAssembly program's `main`, and prints what it logs. A trap fails the run.
import { readFileSync } from "node:fs";

const log = (start, len) =>
  console.log(Buffer.from(instance.exports.memory.buffer, start >>> 0, len).toString());
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), {
  host: { log },
});
process.exitCode = instance.exports.main(0, 0);
