// SPDX-License-Identifier: Apache-2.0
// The recorder that keeps the tree inside the run, and writes one line for each call path at the end.
// log.cjs describes a recorder's members, and fold.wat the memory that is read here.
'use strict';

const { notice } = require('./output.cjs');

// Taken now, because the preload replaces them.
const { Instance, Module } = WebAssembly;

const RETURN = 1;
const [TOP, DEPTH, END, FULL] = [0, 4, 12, 16];
const [NO_MEMORY, ROOT, PATH_BYTES] = [0x40, 0x200000, 48];
const [CALLER, PC, CALLS, CPU, MEM] = [0, 4, 16, 24, 32];

const PATHS_MAX = 3_000_000;
const pathsWanted = Number(/^0*[1-9]\d*$/.exec(process.env.NRT_TRACE_CALL_PATHS)?.[0] ?? PATHS_MAX);

let compiled;

function instantiate() {
    compiled ??= new Module(require('./fold-code.cjs'));
    const { exports } = new Instance(compiled);
    new Uint32Array(exports.memory.buffer)[FULL >> 2] = ROOT + (Math.min(pathsWanted, PATHS_MAX) + 1) * PATH_BYTES;
    return exports;
}

class Fold {
    joinsLeaves = true;

    // Given only the memory of another thread's recorder, it can write that one's lines.
    constructor(output, { event, memory } = instantiate()) {
        this.output = output;
        this.event = event;
        this.memory = memory;
        this.words = new Uint32Array(memory.buffer);
    }

    // A view keeps its length. Growing by nothing makes this thread see what another has added.
    word(address) {
        if (address >= this.words.byteLength) {
            this.memory.grow(0);
            this.words = new Uint32Array(this.memory.buffer);
        }
        return this.words[address >> 2];
    }

    count(address) {
        const [low, high] = [this.word(address), this.word(address + 4)];
        return high === 0 ? low : (BigInt(high) << 32n) + BigInt(low);
    }

    depth() {
        return this.word(DEPTH);
    }

    top() {
        return this.word(this.word(TOP) + PC);
    }

    unwind(depth) {
        while (this.depth() > depth) this.event(RETURN, 0, 0n, 0n);
    }

    write(path, type, more = '') {
        const costs = `"cpu_cost":${this.count(path + CPU)},"mem_cost":${this.count(path + MEM)}`;
        this.output.add(`{"pc":${this.word(path + PC)},"event_type":"${type}",${costs}${more}}\n`);
    }

    hasCost(path) {
        return this.count(path + CALLS) > 0 || this.count(path + CPU) > 0 || this.count(path + MEM) > 0;
    }

    isEmpty() {
        return this.word(END) === ROOT + PATH_BYTES && !this.hasCost(ROOT);
    }

    finish() {
        const id = (path) => (path - ROOT) / PATH_BYTES;
        for (let path = ROOT + PATH_BYTES, end = this.word(END); path < end; path += PATH_BYTES) {
            const place = `"path_id":${id(path)},"caller_path_id":${id(this.word(path + CALLER))}`;
            this.write(path, 'Path', `,"count":${this.count(path + CALLS)},${place}`);
        }
        if (this.hasCost(ROOT)) this.write(ROOT, 'Step');
        if (this.hasCost(NO_MEMORY)) {
            notice(`there was no memory for more than ${id(this.word(END)) - 1} call paths; the rest count as lost`);
            this.output.add(`{"event_type":"Lost","count":${this.count(NO_MEMORY + CALLS)}}\n`);
            this.write(NO_MEMORY, 'Step');
        }
        this.output.flush();
    }
}

module.exports = { Fold };
