// SPDX-License-Identifier: Apache-2.0
//! A stand-in for libnrt with one core, for timing the relay. It keeps the records that bench-job gives it,
//! and serves them through serde_json in a fresh buffer. It never overflows.

#[allow(dead_code)]
mod document;
mod record;

use document::{Trace, EVENT_TYPES};
use record::{cpu_ns, Record};
use std::ffi::{CStr, CString};
use std::mem;
use std::os::raw::c_char;
use std::slice;
use std::sync::Mutex;

/// Since the process began. bench-job.c has the same struct.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Totals {
    recorded: u64,
    served: u64,
    own_ns: u64,
}

struct State {
    capturing: bool,
    disabled: u64,
    records: Vec<Record>,
    fetched: usize,
    served: Vec<u8>,
    serving: u64,
    totals: Totals,
}

static STATE: Mutex<State> = Mutex::new(State {
    capturing: false,
    disabled: 0,
    records: Vec::new(),
    fetched: 0,
    served: Vec::new(),
    serving: 0,
    totals: Totals { recorded: 0, served: 0, own_ns: 0 },
});

/// It keeps the models' names from one fetch to the next.
static TRACE: Mutex<Option<Trace>> = Mutex::new(None);

/// The calls that only need to exist, and succeed.
macro_rules! idle {
    ($($name:ident),*) => { $(#[no_mangle] extern "C" fn $name() -> i32 { 0 })* };
}

idle!(nrt_init, nrt_close, nrt_sys_trace_config_allocate, nrt_sys_trace_config_free);
idle!(nrt_sys_trace_config_set_max_events_per_nc, nrt_sys_trace_config_set_capture_enabled_for_nc);
idle!(nrt_sys_trace_config_get_enabled_event_types, nrt_sys_trace_free_event_types);

#[no_mangle]
extern "C" fn nrt_get_visible_vnc_count(count: &mut u32) -> i32 {
    *count = 1;
    0
}

/// The bytes in use, which change from one reading to the next, and the limit.
#[no_mangle]
extern "C" fn nrt_get_vnc_memory_stats(_core: u32, stats: &mut [u64; 2]) -> i32 {
    *stats = [(4 << 30) + standin_totals().recorded % 4096, 24 << 30];
    0
}

#[no_mangle]
extern "C" fn nrt_sys_trace_get_event_types(names: &mut *const *mut c_char, count: &mut usize) -> i32 {
    let list: Vec<_> = EVENT_TYPES.iter().map(|name| CString::new(*name).unwrap().into_raw()).collect();
    (*count, *names) = (list.len(), list.leak().as_ptr());
    0
}

#[no_mangle]
unsafe extern "C" fn nrt_sys_trace_config_set_capture_enabled_for_event_type(
    _config: usize,
    name: *const c_char,
    enabled: bool,
) -> i32 {
    let code = EVENT_TYPES.iter().position(|known| known.as_bytes() == CStr::from_ptr(name).to_bytes());
    STATE.lock().unwrap().disabled |= u64::from(!enabled) << code.unwrap();
    0
}

#[no_mangle]
extern "C" fn nrt_sys_trace_start() -> i32 {
    STATE.lock().unwrap().capturing = true;
    0
}

#[no_mangle]
extern "C" fn nrt_sys_trace_stop() -> i32 {
    STATE.lock().unwrap().capturing = false;
    0
}

#[no_mangle]
extern "C" fn nrt_sys_trace_fetch_options_allocate(options: &mut *mut usize) -> i32 {
    *options = Box::into_raw(Box::new(usize::MAX));
    0
}

#[no_mangle]
extern "C" fn nrt_sys_trace_fetch_options_set_max_events_per_nc(options: &mut usize, count: usize) {
    *options = count;
}

#[no_mangle]
extern "C" fn nrt_sys_trace_fetch_options_free(_options: Box<usize>) {}

fn take_oldest(most: usize) -> Vec<Record> {
    let mut state = STATE.lock().unwrap();
    let taken: Vec<_> = state.records[state.fetched..].iter().take(most).copied().collect();
    state.fetched += taken.len();
    if state.fetched == state.records.len() {
        state.records.clear();
        state.fetched = 0;
    }
    taken
}

#[no_mangle]
extern "C" fn nrt_sys_trace_fetch_events(
    buffer: &mut *const u8,
    size: &mut usize,
    most: Option<&usize>,
) -> i32 {
    let ns = cpu_ns(|| {
        STATE.lock().unwrap().served = Vec::new();
        let (mut trace, mut out) = (TRACE.lock().unwrap(), Vec::new());
        let trace = trace.get_or_insert_with(|| Trace::new(Vec::new()));
        trace.records = take_oldest(*most.unwrap_or(&usize::MAX));
        trace.write(&mut out, usize::MAX);
        (*buffer, *size) = (out.as_ptr(), out.len());
        let mut state = STATE.lock().unwrap();
        (state.served, state.serving) = (out, mem::take(&mut trace.records).len() as u64);
    });
    // Reading this clock is a system call. Each timing has two and shows one, and none is the relay's.
    STATE.lock().unwrap().totals.own_ns += (ns + 3.0 * cpu_ns(|| ())) as u64;
    0
}

/// The memory is freed in the next fetch, where it is timed.
#[no_mangle]
extern "C" fn nrt_sys_trace_buffer_free() {
    let mut state = STATE.lock().unwrap();
    state.totals.served += state.serving;
}

#[no_mangle]
unsafe extern "C" fn standin_record(records: *const Record, count: usize) {
    let mut state = STATE.lock().unwrap();
    if state.capturing {
        let (disabled, before) = (state.disabled, state.records.len());
        let wanted =
            slice::from_raw_parts(records, count).iter().filter(|r| disabled >> r.event_type & 1 == 0);
        state.records.extend(wanted);
        state.totals.recorded += (state.records.len() - before) as u64;
    }
}

#[no_mangle]
unsafe extern "C" fn standin_name(id: u64, name: *const c_char) {
    let name = CStr::from_ptr(name).to_string_lossy().into();
    TRACE.lock().unwrap().get_or_insert_with(|| Trace::new(Vec::new())).models.insert(id, name);
}

#[no_mangle]
extern "C" fn standin_totals() -> Totals {
    STATE.lock().unwrap().totals
}
