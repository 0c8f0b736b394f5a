// SPDX-License-Identifier: Apache-2.0
//! The benchmark's Rust peers. They are a model of libnrt's design, and none of libnrt's code.

mod capture;
mod document;

use std::env;

/// `struct nrtt_event`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Record {
    event_type: u32,
    thread_id: u64,
    id: u64,
    nc_local_id: u64,
    tracking_id: u64,
    timestamp_ns: u64,
    data: [u64; 5],
    phase: u32,
    nc_idx: u32,
    nrta_seq_id: u64,
    has_nrta_seq_id: u8,
    keep_timestamp: u8,
}

const CLOCK_THREAD_CPUTIME_ID: i32 = 3;

extern "C" {
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
}

/// How many nanoseconds this thread runs in `work`.
fn cpu_ns(work: impl FnOnce()) -> f64 {
    let now = || {
        let mut time = [0; 2];
        // SAFETY: on 64-bit Linux a timespec is two 64-bit integers.
        unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time[0] * 1_000_000_000 + time[1]
    };
    let begin = now();
    work();
    (now() - begin) as f64
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    let (mode, operand) = (arguments[1].as_str(), &arguments[2]);
    let ns_each = match mode {
        "print" => return document::print(operand),
        "reused" => document::time_reused(operand),
        "fresh" => document::time_fresh(operand),
        "one" => capture::time_threads(1, operand.parse().unwrap()),
        "shared" => capture::time_threads(2, operand.parse().unwrap()),
        _ => panic!("usage: peers print|reused|fresh RECORDS, or peers one|shared COUNT"),
    };
    println!("{ns_each:.4}");
}
