// Blanks the source places that Rust keeps for its panic messages, which this target never shows.
import { constantsOf } from "./sections.ts";

/** A place is four 32-bit numbers: its path's address and length, a line and a column. */
const PLACE_BYTES = 16;
const LONGEST_PATH = 256;

/** A copy of the module with zeros for each place, and for its path. */
export function withoutPlaces(module: Uint8Array): Uint8Array {
  const copy = Buffer.from(module);
  const { address, constants } = constantsOf(copy);
  const original = Buffer.from(constants);
  for (let at = 0; at + PLACE_BYTES <= original.length; at += 4) {
    const [path, length] = [original.readUInt32LE(at) - address, original.readUInt32LE(at + 4)];
    if (path < 0 || length > LONGEST_PATH) continue;
    // Only a place's path is followed by a zero.
    if (original[path + length] !== 0 || !/^[\w./+-]+\/\w+\.rs$/.test(original.toString("latin1", path, path + length))) continue;
    constants.fill(0, at, at + PLACE_BYTES).fill(0, path, path + length);
  }
  return copy;
}
