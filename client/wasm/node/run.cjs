#!/usr/bin/env node
// SPDX-License-Identifier: Apache-2.0
// nrt-wasm-run: runs a module that `nrt-tracectl wasm-instrument` made, and writes its costs as JSON lines.
'use strict';

const fs = require('node:fs');
const { pathToFileURL } = require('node:url');
const { parseArgs } = require('node:util');
const v8 = require('node:v8');

const { parseArguments } = require('./arguments.cjs');
const { Fold } = require('./fold.cjs');
const guard = require('./guard.cjs');
const { Log } = require('./log.cjs');
const { parameterTypes } = require('./outline.cjs');
const { Output, notice } = require('./output.cjs');

const HELP = `Usage: nrt-wasm-run [OPTION]... MODULE [ARGUMENT]...
Runs a module from 'nrt-tracectl wasm-instrument', and writes its cost events as JSON lines.

      --fold           write one line for each call path, at the end, in place of the events;
                       the tree is the same, and the run is many times faster
  -o, --output FILE    write to FILE; without this the lines go to stdout,
                       and what the module prints goes to stderr
      --invoke NAME    call this export with the ARGUMENTs, which are numbers, and print its result;
                       without this, MODULE is a WASI command
      --imports FILE   take host functions from the default export of this JavaScript module
      --dir FOLDER     let a WASI module use FOLDER; may be repeated
      --env NAME=TEXT  give a WASI module this variable; may be repeated
      --print-preload  print the path of the script that profiles a program with its own JavaScript
      --version        name this release
  -h, --help           show this help

Examples:
  nrt-wasm-run --fold -o costs.jsonl --dir . traced.wasm input.txt
  nrt-wasm-run --invoke fib traced.wasm 20 | nrt-tracectl tree --costs - --wasm app.wasm
  node --require "$(nrt-wasm-run --print-preload)" app.js
`;

const OPTIONS = {
    fold: { type: 'boolean' },
    output: { type: 'string', short: 'o' },
    invoke: { type: 'string' },
    imports: { type: 'string' },
    dir: { type: 'string', multiple: true },
    env: { type: 'string', multiple: true },
    'print-preload': { type: 'boolean' },
    version: { type: 'boolean' },
    help: { type: 'boolean', short: 'h' },
};

const [STDOUT, STDERR] = [1, 2];
const [EXIT_FAILURE, EXIT_USAGE, EXIT_TRAP] = [1, 2, 134];
// Features that an older Node has behind a flag, each with the sections of a module that needs it.
const FLAGGED_FEATURES = {
    '--experimental-wasm-memory64': '0503010400', // (memory i64 0)
    '--experimental-wasm-return_call': '010401600000030201000a0601040012000b', // (func return_call 0)
};
const HEADER = '0061736d01000000';

function fail(status, message) {
    notice(message);
    process.exit(status);
}

function usage(message) {
    fail(EXIT_USAGE, `${message}; see 'nrt-wasm-run --help'`);
}

function failToWrite(error) {
    process.removeAllListeners('exit');
    if (error.code === 'EPIPE') process.exit(EXIT_FAILURE);
    fail(EXIT_FAILURE, `cannot write the events: ${error.message}`);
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
    let bytes, compiled;
    for (const [flag, sections] of Object.entries(FLAGGED_FEATURES))
        if (!WebAssembly.validate(Buffer.from(HEADER + sections, 'hex'))) v8.setFlagsFromString(flag);
    try {
        bytes = fs.readFileSync(path === '-' ? 0 : path);
        compiled = new WebAssembly.Module(bytes);
    } catch (error) {
        fail(EXIT_FAILURE, `cannot load ${path}: ${error.message}`);
    }
    if (!WebAssembly.Module.imports(compiled).some((entry) => entry.module === 'nrt_trace'))
        fail(EXIT_FAILURE, `${path} is not instrumented; run 'nrt-tracectl wasm-instrument' on it first`);
    if (!WebAssembly.Module.exports(compiled).some((entry) => entry.name === guard.LEAVES))
        fail(EXIT_FAILURE, `${path} is from another release; run 'nrt-tracectl wasm-instrument' on its original again`);
    return { bytes, compiled };
}

function checkEntryPoint(compiled, { invoke }) {
    const names = WebAssembly.Module.exports(compiled)
        .filter((entry) => entry.kind === 'function' && !guard.isOurs(entry.name))
        .map((entry) => entry.name);
    if (names.includes(invoke ?? '_start')) return;
    const problem = invoke === undefined ? 'is not a WASI command' : `exports no function '${invoke}'`;
    usage(`the module ${problem}; --invoke takes one of: ${names.slice(0, 20).join(', ') || '(none)'}`);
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

function argumentsOf(bytes, { invoke, words }) {
    try {
        return invoke === undefined ? [] : parseArguments(invoke, parameterTypes(bytes, invoke), words);
    } catch (error) {
        return usage(error.message);
    }
}

function enter(exports, wasi, name, values) {
    const { memory, _initialize } = exports;
    // This gives WASI the memory. Node's own start() would insist on a command, and initialize() on a library.
    if (memory instanceof WebAssembly.Memory) wasi.initialize({ exports: { memory } });
    if (name !== '_initialize') _initialize?.();
    const result = exports[name ?? '_start'](...values);
    if (name !== undefined && result !== undefined) console.log([result].flat().join(' '));
}

// An exit closes its frames. A trap leaves them open, for `tree` to say so.
function stop(thrown, recorder, entered) {
    if (thrown instanceof Exit) {
        guard.collect(recorder);
        recorder.unwind(0);
        process.exit(thrown.status);
    }
    const cause = thrown instanceof WebAssembly.Exception ? 'an exception was not caught' : thrown?.message ?? thrown;
    if (entered) fail(EXIT_TRAP, `the module trapped: ${cause}`);
    fail(EXIT_FAILURE, `cannot run the module: ${cause}`);
}

async function run(options) {
    const { bytes, compiled } = compile(options.path);
    checkEntryPoint(compiled, options);
    const values = argumentsOf(bytes, options);
    const wasi = makeWasi(options, options.output === '-' ? STDERR : STDOUT);
    guard.install();
    const host = await loadHost(options.imports);
    const recorder = new (options.fold ? Fold : Log)(new Output(options.output, failToWrite));
    const imports = gatherImports(compiled, wasi, host, recorder);
    let entered = false;
    guard.watch(recorder);
    // However the run ends: a host function may end the process itself.
    process.on('exit', () => {
        guard.collect(recorder);
        recorder.finish();
    });
    try {
        const instance = new WebAssembly.Instance(compiled, imports);
        const exports = guard.adopt(instance, recorder);
        await host.attach?.(instance);
        entered = true;
        enter(exports, wasi, options.invoke, values);
    } catch (thrown) {
        stop(thrown, recorder, entered || recorder.depth() > 0);
    }
    // The host's timers or sockets may keep the process for long.
    recorder.output.flush();
}

async function main() {
    const options = parseCommandLine(process.argv.slice(2));
    if (options.help) return void fs.writeSync(STDOUT, HELP);
    if (options.version) return void fs.writeSync(STDOUT, 'nrt-wasm-run @VERSION@\n');
    if (options['print-preload']) return void fs.writeSync(STDOUT, `${require.resolve('./preload.cjs')}\n`);
    if (options.path === undefined) usage('expected a module');
    if (options.output === '-') globalThis.console = new console.Console(process.stderr);
    await run(options);
}

main().catch((error) => fail(EXIT_FAILURE, error.message));
