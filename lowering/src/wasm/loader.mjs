// Loads a WebAssembly module of Loom's. Made by `loom-compile --format=wasm-loader`.
// @ts-check

/** @typedef {ArrayBufferView | Resident<ArrayBufferView> | number | null} Memory */
/** @typedef {[name: string, kind: string]} Parameter */
/** @typedef {{start: number, end: number}} Range */

const PAGE = 65536;
const ALIGNMENT = 256;
/** The workgroups along each axis, and then the invocations of a workgroup. */
const GRID_LIMITS = [2 ** 31 - 1, 65535, 65535, 1024, 1024, 1024];

/**
 * The least value of each kind of integer, and the first beyond it. A narrow float is given as its bits.
 * @type {Record<string, [bigint, bigint]>}
 */
const RANGES = {
  i8: [-(2n ** 7n), 2n ** 8n],
  i16: [-(2n ** 15n), 2n ** 16n],
  i32: [-(2n ** 31n), 2n ** 32n],
  i64: [-(2n ** 63n), 2n ** 64n],
  index: [-(2n ** 63n), 2n ** 63n],
  offset: [0n, 2n ** 63n],
  "narrow index": [-(2n ** 31n), 2n ** 31n],
  "narrow offset": [0n, 2n ** 32n],
  f8E4M3: [0n, 2n ** 8n],
  f8E5M2: [0n, 2n ** 8n],
  f16: [0n, 2n ** 16n],
  bf16: [0n, 2n ** 16n],
};

/**
 * An array in a module's memory, which a call uses in place.
 * @template {ArrayBufferView} T
 */
export class Resident {
  /** @param {Module} owner @param {Range} range @param {() => T} view */
  constructor(owner, range, view) {
    /** @type {Module | undefined} */
    this.owner = owner;
    this.range = range;
    this.view = view;
  }

  /** Ask again after each call or allocation: when the memory grows, older views become empty. */
  get array() {
    if (!this.owner) throw new TypeError("the array has been freed");
    return this.view();
  }

  free() {
    this.owner?.give(this.range);
    this.owner = undefined;
  }
}

/** @param {string} what @param {string} kind @param {unknown} value @returns {number | bigint} */
function scalar(what, kind, value) {
  if (kind === "i1" && typeof value === "boolean") return BigInt(value);
  if ((kind === "f32" || kind === "f64") && typeof value === "number") return value;
  if (!(kind in RANGES) || !(typeof value === "bigint" || Number.isSafeInteger(value))) {
    throw new TypeError(`${what} takes a value of type ${kind}, not ${String(value)}`);
  }
  const [[least, beyond], whole] = [RANGES[kind], BigInt(/** @type {number} */ (value))];
  if (whole < least || whole >= beyond) throw new RangeError(`${what} cannot hold ${whole}`);
  return whole;
}

/** @param {string} name @param {unknown[]} given @param {unknown[]} wanted */
function count(name, given, wanted) {
  if (given.length !== wanted.length) {
    throw new TypeError(`${name} takes ${wanted.length} values here, not ${given.length}`);
  }
}

class Module {
  /** @param {WebAssembly.Instance} instance */
  constructor(instance) {
    this.exports = /** @type {Record<string, Function>} */ (instance.exports);
    this.memory = /** @type {WebAssembly.Memory} */ (instance.exports.loom_memory);
    /** @type {Range[]} What is unused of the pages that this loader has added, in order. */
    this.spare = [];
  }

  /** @param {number} bytes @returns {Range} */
  take(bytes) {
    // Code may read all 16 aligned bytes around one that it uses.
    const size = Math.ceil((bytes + 16) / ALIGNMENT) * ALIGNMENT;
    const found = this.spare.find((it) => it.end - it.start >= size);
    if (found) return { start: found.start, end: (found.start += size) };
    const pages = Math.ceil(size / PAGE);
    const start = this.memory.grow(pages) * PAGE;
    this.give({ start, end: start + pages * PAGE });
    return this.take(bytes);
  }

  /** @param {Range} range */
  give(range) {
    const all = [...this.spare, { ...range }].sort((a, b) => a.start - b.start || a.end - b.end);
    this.spare = [];
    for (const next of all) {
      const last = this.spare.at(-1);
      if (last?.end === next.start) last.end = next.end;
      else this.spare.push(next);
    }
  }

  /**
   * Zeroed elements that last until they are freed.
   * @template {ArrayBufferView} T
   * @param {{new (buffer: ArrayBuffer, start: number, length: number): T, BYTES_PER_ELEMENT: number}} type
   * @param {number} length
   */
  allocate(type, length) {
    if (!Number.isSafeInteger(length) || length < 0) throw new RangeError(`${length} is no length`);
    const range = this.take(length * type.BYTES_PER_ELEMENT);
    new Uint8Array(this.memory.buffer).fill(0, range.start, range.end);
    return new Resident(this, range, () => new type(this.memory.buffer, range.start, length));
  }

  /** @param {number} address */
  text(address) {
    const bytes = new Uint8Array(this.memory.buffer, address >>> 0);
    return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
  }

  /**
   * Checks the arguments, and runs `work` on numbers and addresses. The caller's arrays are copied in
   * and out, and those that overlap do so in the copy too.
   * @template R
   * @param {string} name @param {Parameter[]} parameters @param {unknown[]} given
   * @param {(values: (number | bigint)[], take: (bytes: number) => number) => R} work
   */
  call(name, parameters, given, work) {
    count(name, given, parameters);
    /** @type {{position: number, bytes: Uint8Array}[]} */
    const arrays = [];
    const values = parameters.map(([parameter, kind], position) => {
      const [value, what] = [given[position], `%${parameter} of ${name}`];
      if (kind !== "buffer") return scalar(what, kind, value);
      if (value === null) return 0n;
      if (typeof value === "number") return scalar(what, "narrow offset", value);
      if (value instanceof Resident && value.owner === this) return BigInt(value.range.start);
      if (!ArrayBuffer.isView(value)) {
        throw new TypeError(`${what} takes a typed array, or a live one of this module's`);
      }
      if (value.buffer === this.memory.buffer) return BigInt(value.byteOffset);
      arrays.push({ position, bytes: new Uint8Array(value.buffer, value.byteOffset, value.byteLength) });
      return 0n;
    });
    /** @type {Range[]} */
    const taken = [];
    const take = (/** @type {number} */ bytes) => taken[taken.push(this.take(bytes)) - 1].start;
    try {
      let rest = arrays.sort((a, b) => a.bytes.byteOffset - b.bytes.byteOffset);
      while (rest.length > 0) {
        const { buffer, byteOffset: start } = rest[0].bytes;
        let end = start;
        const group = rest.filter(({ bytes }, index) => {
          const joins = index === 0 || (bytes.buffer === buffer && bytes.byteOffset < end);
          if (joins) end = Math.max(end, bytes.byteOffset + bytes.length);
          return joins;
        });
        // Each array stays as aligned as it is in its buffer.
        const shift = group.length > 1 ? start % 16 : 0;
        const address = take(shift + end - start) + shift;
        new Uint8Array(this.memory.buffer).set(new Uint8Array(buffer, start, end - start), address);
        for (const it of group) values[it.position] = BigInt(address + it.bytes.byteOffset - start);
        rest = rest.filter((it) => !group.includes(it));
      }
      const results = work(values, take);
      for (const { position, bytes } of arrays) {
        bytes.set(new Uint8Array(this.memory.buffer, Number(values[position]), bytes.length));
      }
      return results;
    } finally {
      taken.forEach((it) => this.give(it));
    }
  }

  /** @param {string} name @param {(number | bigint)[]} values */
  invoke(name, values) {
    try {
      return this.exports[name](...values);
    } catch (cause) {
      const message = this.exports.loom_failure?.();
      throw message ? new Error(this.text(message), { cause }) : cause;
    }
  }

  /** @param {{name: string, parameters: Parameter[], results: string[]}} description @returns {Function} */
  function({ name, parameters, results }) {
    const narrow = (/** @type {string} */ it) => (it === "index" || it === "offset" ? `narrow ${it}` : it);
    /** @type {Parameter[]} */
    const checked = parameters.map(([parameter, kind]) => [parameter, narrow(kind)]);
    /** @param {number} value @param {number} position */
    const result = (value, position) => {
      const kind = results[position];
      return kind === "i1" ? value !== 0 : kind === "offset" || kind === "buffer" ? value >>> 0 : value;
    };
    return (/** @type {unknown[]} */ ...given) =>
      this.call(name, checked, given, (values) => {
        const all = this.invoke(name, values.map((it, at) => (parameters[at][1] === "i64" ? it : Number(it))));
        return results.length > 1 ? all.map(result) : result(all, 0);
      });
  }

  /**
   * @param {{name: string, workload: Parameter[], bytes: number,
   *   slots: {name: string, kind: string, offset: number, size: number}[]}} description
   * @returns {Function}
   */
  kernel({ name, workload, slots, bytes }) {
    /** @type {Parameter[]} */
    const parameters = slots.map((it) => [it.name, it.kind]);
    const isWide = (/** @type {number} */ at) => ["i64", "index", "offset"].includes(workload[at][1]);
    return (/** @type {unknown[]} */ ...sizes) => {
      const evaluate = (/** @type {(number | bigint)[]} */ values) =>
        this.invoke(`loom_grid_${name}`, values.map((it, at) => (isWide(at) ? it : Number(it))));
      /** @type {number[]} */
      const grid = this.call(name, workload, sizes, evaluate).map(Number);
      const isOutside = (/** @type {number} */ it, /** @type {number} */ at) => it < (at < 3 ? 0 : 1) || it > GRID_LIMITS[at];
      if (grid.some(isOutside) || grid[3] * grid[4] * grid[5] > 1024) {
        throw new RangeError(`${name} cannot have [${grid.slice(0, 3)}] workgroups of [${grid.slice(3)}]`);
      }
      return (/** @type {unknown[]} */ ...given) =>
        this.call(name, parameters, given, (values, take) => {
          const [segment, scratch] = [take(bytes + 24), take(this.exports[`loom_scratch_${name}`]())];
          const view = new DataView(this.memory.buffer, segment);
          slots.forEach(({ kind, offset, size }, at) => {
            const value = values[at];
            if (typeof value === "number") view[kind === "f32" ? "setFloat32" : "setFloat64"](offset, value, true);
            else if (size === 8) view.setBigUint64(offset, value, true);
            else view.setUint32(offset, Number(BigInt.asUintN(32, value)), true);
          });
          grid.forEach((it, at) => view.setUint32(bytes + 4 * at, it, true));
          const workgroups = BigInt(grid[0]) * BigInt(grid[1] * grid[2]);
          const failure = this.exports[`loom_kernel_${name}`](segment, segment + bytes, 0n, workgroups, scratch);
          if (failure) throw new Error(this.text(failure));
        });
    };
  }
}
