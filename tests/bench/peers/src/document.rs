// SPDX-License-Identifier: Apache-2.0
//! The trace document by serde_json, with Serialize written out and nothing allocated for an event.

use crate::record::{cpu_ns, Record};
use serde::ser::{Serialize, SerializeStruct, Serializer};
use std::collections::HashMap;
use std::io::{stdout, Write};
use std::{fs, mem, ptr};

include!(concat!(env!("OUT_DIR"), "/names.rs"));

const CHUNK_SIZE: usize = 256 * 1024;
const PHASES: [&str; 4] = ["start", "stop", "instant", "unknown"];
/// The one model of bench-records.
const MODEL: (u64, &str) = (690390569930209, "simulated-llm.neff");

pub struct Trace {
    pub records: Vec<Record>,
    pub models: HashMap<u64, String>,
}

struct Event<'a>(&'a Record, &'a Trace);
struct Data<'a>(&'a Event<'a>);

impl Event<'_> {
    /// The payload from `offset` on, in the low bits.
    fn load(&self, offset: usize) -> u64 {
        self.0.data[offset / 8] >> (offset % 8 * 8)
    }

    fn timestamp_ns(&self) -> u64 {
        let kind = (self.0.event_type, self.0.phase);
        match include!(concat!(env!("OUT_DIR"), "/device_times.rs")) {
            Some(offset) if self.0.keep_timestamp == 0 => self.load(offset),
            _ => self.0.timestamp_ns,
        }
    }
}

macro_rules! field {
    ($out:ident, $key:literal, bool, $event:ident, $at:literal) => {
        $out.serialize_field($key, &($event.load($at) as u8 != 0))?
    };
    ($out:ident, $key:literal, hex, $event:ident, $at:literal) => {
        $out.serialize_field($key, &format_args!("{:#x}", $event.load($at)))?
    };
    ($out:ident, $key:literal, mem_type, $event:ident, $at:literal) => {
        $out.serialize_field($key, MEM_TYPES.get($event.load($at) as u8 as usize).unwrap_or(&"Unknown"))?
    };
    ($out:ident, $key:literal, usage_type, $event:ident, $at:literal) => {
        $out.serialize_field($key, USAGE_TYPES.get($event.load($at) as u32 as usize).unwrap_or(&"Unknown"))?
    };
    ($out:ident, $key:literal, algorithm, $event:ident, $at:literal) => {
        if let Some(name) = ALGORITHMS.get($event.load($at) as u32 as usize) {
            $out.serialize_field($key, name)?
        }
    };
    ($out:ident, $key:literal, model, $event:ident, $at:literal) => {
        if let Some(name) = $event.1.models.get(&$event.load($at)) {
            $out.serialize_field($key, name)?
        }
    };
    ($out:ident, $key:literal, $integer:ty, $event:ident, $at:literal) => {
        $out.serialize_field($key, &($event.load($at) as $integer))?
    };
}

impl Serialize for Data<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (event, mut out) = (self.0, serializer.serialize_struct("Data", 6)?);
        let kind = (event.0.event_type, event.0.phase);
        include!(concat!(env!("OUT_DIR"), "/payloads.rs"));
        out.end()
    }
}

impl Serialize for Event<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (record, mut out) = (self.0, serializer.serialize_struct("Event", 11)?);
        out.serialize_field("event_type", EVENT_TYPES[record.event_type as usize])?;
        out.serialize_field("phase", PHASES[record.phase.min(3) as usize])?;
        out.serialize_field("id", &record.id)?;
        out.serialize_field("nc_idx", &record.nc_idx)?;
        out.serialize_field("nc_local_id", &record.nc_local_id)?;
        out.serialize_field("tracking_id", &record.tracking_id)?;
        out.serialize_field("thread_id", &record.thread_id)?;
        out.serialize_field("worker_gid", &(record.nc_idx as i32))?;
        out.serialize_field("data", &Data(self))?;
        out.serialize_field("timestamp_ns", &self.timestamp_ns())?;
        if record.has_nrta_seq_id != 0 {
            out.serialize_field("nrta_seq_id", &record.nrta_seq_id)?;
        }
        out.end()
    }
}

impl Trace {
    fn read(path: &str) -> Trace {
        let bytes = fs::read(path).unwrap();
        // SAFETY: each chunk is as large as a record, and any bytes are a valid one.
        let parse = |chunk: &[u8]| unsafe { ptr::read_unaligned(chunk.as_ptr().cast()) };
        Trace::new(bytes.chunks_exact(mem::size_of::<Record>()).map(parse).collect())
    }

    pub fn new(records: Vec<Record>) -> Trace {
        Trace { records, models: HashMap::from([(MODEL.0, MODEL.1.into())]) }
    }

    /// Empties `out` whenever it holds `limit` bytes.
    #[inline(never)]
    pub fn write(&self, out: &mut Vec<u8>, limit: usize) {
        out.extend_from_slice(b"{\"events\":[");
        for (i, record) in self.records.iter().enumerate() {
            look_ahead(record);
            if i > 0 {
                out.push(b',');
            }
            serde_json::to_writer(&mut *out, &Event(record, self)).unwrap();
            if out.len() >= limit {
                out.clear();
            }
        }
        out.extend_from_slice(b"],\"data_version\":2}");
    }

    fn time(&self, out: &mut Vec<u8>, limit: usize) -> f64 {
        cpu_ns(|| self.write(out, limit)) / self.records.len() as f64
    }
}

/// The same hints as bench-writer.c gives the cache.
fn look_ahead(_record: &Record) {
    #[cfg(target_arch = "x86_64")]
    for offset in [2048, 2048 + 64] {
        use std::arch::x86_64::{_mm_prefetch, _MM_HINT_T0};
        // SAFETY: a prefetch may name any address.
        unsafe { _mm_prefetch((_record as *const Record as *const i8).wrapping_add(offset), _MM_HINT_T0) };
    }
}

pub fn print(path: &str) {
    let mut out = Vec::new();
    Trace::read(path).write(&mut out, usize::MAX);
    stdout().write_all(&out).unwrap();
}

pub fn time_reused(path: &str) -> f64 {
    let (trace, mut chunk) = (Trace::read(path), Vec::new());
    trace.write(&mut chunk, CHUNK_SIZE);
    trace.time(&mut chunk, CHUNK_SIZE)
}

pub fn time_fresh(path: &str) -> f64 {
    Trace::read(path).time(&mut Vec::new(), usize::MAX)
}
