#!/usr/bin/env node
// SPDX-License-Identifier: Apache-2.0
// Runs a module that `nrt-tracectl wasm-instrument` made, and writes its cost events as JSON lines.
'use strict';

const fs = require('node:fs');
const { pathToFileURL } = require('node:url');
const { parseArgs } = require('node:util');

const HELP = `Usage: nrt-wasm-run [OPTION]... MODULE [ARGUMENT]...
Runs a module from 'nrt-tracectl wasm-instrument', and writes its cost events as JSON lines.

  -o, --output FILE    write the events to FILE; without this they go to stdout,
                       and what the module prints goes to stderr
      --invoke NAME    call this export with the ARGUMENTs, which are numbers, and print its result;
                       without this, MODULE is a WASI command
      --imports FILE   take host functions from the default export of this JavaScript module
      --dir FOLDER     let a WASI module use FOLDER; may be repeated
      --env NAME=TEXT  give a WASI module this variable; may be repeated
  -h, --help           show this help

Examples:
  nrt-wasm-run -o costs.jsonl --dir . traced.wasm input.txt
  nrt-wasm-run --invoke fib traced.wasm 20 | nrt-tracectl tree --costs - --wasm app.wasm
`;

const OPTIONS = {
    output: { type: 'string', short: 'o' },
    invoke: { type: 'string' },
    imports: { type: 'string' },
    dir: { type: 'string', multiple: true },
    env: { type: 'string', multiple: true },
    help: { type: 'boolean', short: 'h' },
};

const [CALL, RETURN, STEP] = [0, 1, 2];
const EVENT_TYPES = ['Call', 'Return', 'Step'];
const [STDOUT, STDERR] = [1, 2];
const [EXIT_FAILURE, EXIT_USAGE, EXIT_TRAP] = [1, 2, 134];
const BATCH_BYTES = 1 << 16;

// A message may quote names from the module.
function fail(status, message) {
    const printable = message.replace(/\p{Cc}/gu, (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, '0')}`);
    fs.writeSync(STDERR, `nrt-wasm-run: ${printable}\n`);
    process.exit(status);
}

function usage(message) {
    fail(EXIT_USAGE, `${message}; see 'nrt-wasm-run --help'`);
}

// Any call in here may be the one that overflows the stack. An event is then taken whole or not at all,
// and a later flush carries on where this one stopped.
class Recorder {
    frames = []; // the pc of each open Call
    lines = '';
    unwritten = Buffer.alloc(0);
    offset = 0;

    constructor(path) {
        this.path = path;
    }

    event = (type, signedPc, cpu, mem) => {
        const pc = signedPc >>> 0;
        if (this.lines.length >= BATCH_BYTES) this.flush();
        this.lines += `{"pc":${pc},"event_type":"${EVENT_TYPES[type]}","cpu_cost":${cpu},"mem_cost":${mem}}\n`;
        if (type === CALL) this.frames[this.frames.length] = pc;
        else if (type === RETURN) this.frames.length--;
    };

    flush() {
        this.drain();
        this.unwritten = Buffer.from(this.lines, 'latin1');
        this.offset = 0;
        this.lines = '';
        this.drain();
    }

    // The file is opened with the first events, so a run that cannot start leaves an older one alone.
    drain() {
        while (this.offset < this.unwritten.length) {
            try {
                this.fd ??= this.path === '-' ? STDOUT : fs.openSync(this.path, 'w');
                this.offset += fs.writeSync(this.fd, this.unwritten, this.offset);
            } catch (error) {
                if (error instanceof RangeError) throw error;
                if (error.code === 'EPIPE') process.exit(EXIT_FAILURE);
                if (error.code !== 'EAGAIN') fail(EXIT_FAILURE, `cannot write the events: ${error.message}`);
                Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
            }
        }
    }
}

class Exit {
    constructor(status) {
        this.status = status;
    }
}

// Whatever follows the module is the module's own.
function parseCommandLine(args) {
    const { tokens } = parseArgs({ args, options: OPTIONS, strict: false, tokens: true });
    const first = tokens.find((token) => token.kind === 'positional')?.index ?? args.length;
    try {
        const { values } = parseArgs({ args: args.slice(0, first), options: OPTIONS });
        return { dir: [], env: [], output: '-', ...values, path: args[first], words: args.slice(first + 1) };
    } catch (error) {
        return usage(error.message.split('\n')[0]);
    }
}

function compile(path) {
    let compiled;
    try {
        compiled = new WebAssembly.Module(fs.readFileSync(path === '-' ? 0 : path));
    } catch (error) {
        fail(EXIT_FAILURE, `cannot load ${path}: ${error.message}`);
    }
    if (!WebAssembly.Module.imports(compiled).some((entry) => entry.module === 'nrt_trace'))
        fail(EXIT_FAILURE, `${path} is not instrumented; run 'nrt-tracectl wasm-instrument' on it first`);
    return compiled;
}

function checkEntryPoint(compiled, { invoke, path }) {
    const names = WebAssembly.Module.exports(compiled)
        .filter((entry) => entry.kind === 'function' && entry.name !== 'nrt_trace_report')
        .map((entry) => entry.name);
    if (names.includes(invoke ?? '_start')) return;
    const problem = invoke === undefined ? 'is not a WASI command' : `exports no function '${invoke}'`;
    usage(`${path} ${problem}; --invoke takes one of: ${names.slice(0, 20).join(', ') || '(none)'}`);
}

function makeWasi(options, stdout) {
    // Node's warning that WASI is experimental would come with every run.
    process.removeAllListeners('warning');
    const { WASI } = require('node:wasi');
    for (const folder of options.dir)
        if (!fs.statSync(folder, { throwIfNoEntry: false })?.isDirectory()) usage(`--dir ${folder} is not a folder`);
    return new WASI({
        version: 'preview1',
        args: [options.path, ...(options.invoke === undefined ? options.words : [])],
        env: Object.fromEntries(
            options.env.map((pair) => /^([^=]+)=(.*)$/s.exec(pair)?.slice(1) ?? usage('--env takes NAME=TEXT')),
        ),
        preopens: Object.fromEntries(options.dir.map((folder) => [folder, folder])),
        stdout,
    });
}

async function loadHost(path) {
    try {
        return path === undefined ? {} : await import(pathToFileURL(path));
    } catch (error) {
        return fail(EXIT_FAILURE, `cannot load ${path}: ${error.message}`);
    }
}

function gatherImports(compiled, wasi, host, recorder) {
    const exit = (status) => {
        throw new Exit(status);
    };
    const imports = {
        ...host.default,
        wasi_snapshot_preview1: { ...wasi.wasiImport, proc_exit: exit, ...host.default?.wasi_snapshot_preview1 },
        nrt_trace: { event: recorder.event },
    };
    const missing = WebAssembly.Module.imports(compiled)
        .filter((entry) => imports[entry.module]?.[entry.name] === undefined)
        .map((entry) => `${entry.module}.${entry.name}`);
    if (missing.length > 0) fail(EXIT_FAILURE, `the module imports ${missing.join(', ')}; give --imports FILE`);
    return imports;
}

// The engine converts a string to whichever type the parameter has, i64 included.
function invoke(instance, { invoke: name, words }) {
    const target = instance.exports[name];
    const wrong = words.find((word) => word.trim() === '' || Number.isNaN(Number(word)));
    if (words.length !== target.length) usage(`${name} takes ${target.length} arguments, not ${words.length}`);
    if (wrong !== undefined) usage(`'${wrong}' is not a number`);
    const result = target(...words);
    if (result !== undefined) console.log([result].flat().join(' '));
}

function enter(instance, wasi, options) {
    const { memory, _initialize } = instance.exports;
    // This gives WASI the memory. Node's own start() would insist on a command, and initialize() on a library.
    if (memory instanceof WebAssembly.Memory) wasi.initialize({ exports: { memory } });
    if (options.invoke !== '_initialize') _initialize?.();
    if (options.invoke === undefined) instance.exports._start();
    else invoke(instance, options);
}

// An exit closes its frames. A trap leaves them open, for `tree` to say so.
function stop(thrown, instance, recorder) {
    const { frames } = recorder;
    const entered = frames.length > 0;
    if (entered) instance?.exports.nrt_trace_report(STEP, frames.at(-1));
    while (thrown instanceof Exit && frames.length > 0) recorder.event(RETURN, frames.at(-1), 0, 0);
    recorder.flush();
    if (thrown instanceof Exit) process.exit(thrown.status);
    const cause = thrown?.message ?? thrown;
    if (entered) fail(EXIT_TRAP, `the module trapped: ${cause}`);
    fail(EXIT_FAILURE, `cannot run the module: ${cause}`);
}

async function main() {
    const options = parseCommandLine(process.argv.slice(2));
    if (options.help) return void fs.writeSync(STDOUT, HELP);
    if (options.path === undefined) usage('expected a module');
    if (options.output === '-') globalThis.console = new console.Console(process.stderr);

    const compiled = compile(options.path);
    checkEntryPoint(compiled, options);
    const wasi = makeWasi(options, options.output === '-' ? STDERR : STDOUT);
    const host = await loadHost(options.imports);
    const recorder = new Recorder(options.output);
    const imports = gatherImports(compiled, wasi, host, recorder);
    let instance;
    try {
        instance = new WebAssembly.Instance(compiled, imports);
        await host.attach?.(instance);
        enter(instance, wasi, options);
    } catch (thrown) {
        stop(thrown, instance, recorder);
    }
    recorder.flush();
}

main().catch((error) => fail(EXIT_FAILURE, error.message));
