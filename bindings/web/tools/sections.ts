// Reads the parts of a WebAssembly module that the build changes.

const DATA_SECTION = 11;

/** Reads one section's numbers and chunks in turn. A chunk is a view of the module's own bytes. */
function section(bytes: Buffer, id: number): { number: () => number; chunk: () => Buffer } {
  let at = 8;
  const number = (): number => {
    const byte = bytes.readUInt8(at++);
    return byte < 128 ? byte : byte - 128 + 128 * number();
  };
  const chunk = (): Buffer => {
    const length = number();
    return bytes.subarray(at, (at += length));
  };
  while (number() !== id) chunk();
  number();
  return { number, chunk };
}

/** The first data segment, which has Rust's constants, and its address in memory. */
export function constantsOf(module: Buffer): { address: number; constants: Buffer } {
  const { number, chunk } = section(module, DATA_SECTION);
  // The count of segments, this one's kind, and the instructions `i32.const ADDRESS` and `end`.
  const [, , , address] = [number(), number(), number(), number(), number()];
  return { address, constants: chunk() };
}
