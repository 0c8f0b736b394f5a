// SPDX-License-Identifier: Apache-2.0
// Closes the frames that an exception or a trap leaves on its way out to JavaScript.
//
// No WASM code runs as a trap passes, so only the host can know. Each function that JavaScript gets from an
// instance or a table is therefore a guard: a stand-in that notes how deep the stacks are, and goes back
// there if the call throws. Where the engine needs the real function, it gets that.
'use strict';

const REPORT = 'nrt_trace_report';
const LEAVES = 'nrt_trace_leaves';
const STEP = 2;

const recorders = [];
// For each recorder, its instances, which must not be kept alive from here.
const instances = new Map();
const reports = new WeakMap();
const guards = new WeakMap();
const originals = new WeakMap();

// Has the instances report the costs that they still hold.
function collect(recorder) {
    if (recorder.depth() === 0 && !recorder.joinsLeaves) return;
    for (const reference of instances.get(recorder)) reports.get(reference.deref())?.(STEP, recorder.top());
}

function unwind(depths) {
    recorders.forEach((recorder, index) => {
        const depth = depths[index] ?? 0;
        if (recorder.depth() > depth || recorder.joinsLeaves) collect(recorder);
        recorder.unwind(depth);
    });
}

// All recorders are looked at, since one module may call another with no JavaScript between.
function guarded(action, values) {
    const depths = recorders.map((recorder) => recorder.depth());
    try {
        return action(...values);
    } catch (thrown) {
        try {
            unwind(depths);
        } catch {
            // The stack is too full even for that. A guard further out will have room.
        }
        throw thrown;
    }
}

function original(value) {
    return (typeof value === 'function' && originals.get(value)) || value;
}

function asShown(value) {
    return (typeof value === 'function' && guards.get(value)) || value;
}

function guardOf(value) {
    if (typeof value !== 'function') return value;
    if (!guards.has(value)) {
        const guard = (...values) => asShown(guarded(value, values.map(original)));
        Object.defineProperties(guard, { name: { value: value.name }, length: { value: value.length } });
        guards.set(value, guard);
        originals.set(guard, value);
    }
    return guards.get(value);
}

// A table of externref may hold any function of the program's, which has to come back as it went in.
function isWasm(value) {
    return typeof value === 'function' && /^\d+$/.test(value.name);
}

function passOriginals(owner, name) {
    if (!owner[name]) return;
    owner[name] = new Proxy(owner[name], {
        apply: (target, self, values) => Reflect.apply(target, self, values.map(original)),
        construct: (target, values, kind) => Reflect.construct(target, values.map(original), kind),
    });
}

function guardGlobals() {
    const { prototype } = WebAssembly.Global;
    const { get, set } = Object.getOwnPropertyDescriptor(prototype, 'value');
    Object.defineProperty(prototype, 'value', {
        get() {
            return asShown(get.call(this));
        },
        set(value) {
            set.call(this, original(value));
        },
    });
}

// Once, before the program's own code.
function install() {
    const table = WebAssembly.Table.prototype;
    const { get } = table;
    table.get = function (index) {
        const value = get.call(this, index);
        return guards.get(value) ?? (isWasm(value) ? guardOf(value) : value);
    };
    for (const name of ['set', 'grow']) passOriginals(table, name);
    for (const name of ['Table', 'Global', 'promising']) passOriginals(WebAssembly, name);
    for (const kind of [WebAssembly.Table, WebAssembly.Global]) kind.prototype.constructor = kind;
    guardGlobals();
}

function isOurs(name) {
    return name === REPORT || name === LEAVES;
}

function watch(recorder) {
    recorders.push(recorder);
    instances.set(recorder, []);
}

// Gives the instance guards for exports, and returns the real ones. `recorder` is missing if the instance
// is not instrumented: it may still export what it imported from one that is.
function adopt(instance, recorder) {
    const { exports } = instance;
    const shown = Object.create(null);
    for (const [name, value] of Object.entries(exports))
        if (!recorder || !isOurs(name)) shown[name] = guardOf(value);
    Object.defineProperty(instance, 'exports', { value: Object.freeze(shown) });
    if (recorder) {
        if (recorder.joinsLeaves) exports[LEAVES].value = 1n;
        reports.set(instance, exports[REPORT]);
        instances.set(recorder, [...instances.get(recorder).filter((old) => old.deref()), new WeakRef(instance)]);
    }
    return exports;
}

module.exports = { LEAVES, adopt, collect, guarded, install, isOurs, original, watch };
