//! Parsers for the values of flags.

use std::time::Duration;

use selfprof_core::sys::{page_size, parse_cpu_list, perf_setting};

const LARGEST_RING: usize = 1 << 30;
const LARGEST_HEAP_INTERVAL: u64 = 1 << 40;

/// A value with the text that it came from, which can be passed on.
#[derive(Clone, Debug)]
pub struct Spelled<T> {
    pub value: T,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct CpuList(pub Vec<u32>);

pub fn spelled<T>(
    parse: fn(&str) -> Result<T, String>,
) -> impl Fn(&str) -> Result<Spelled<T>, String> + Clone {
    move |text| Ok(Spelled { value: parse(text)?, text: text.into() })
}

pub fn cpu_list(text: &str) -> Result<CpuList, &'static str> {
    parse_cpu_list(text).filter(|cpus| !cpus.is_empty()).map(CpuList).ok_or("give CPUs as in 0,2-3")
}

pub fn frequency(text: &str) -> Result<u64, &'static str> {
    let hertz = match text {
        "max" => perf_setting("perf_event_max_sample_rate").map(i64::unsigned_abs),
        _ => text.parse().ok(),
    };
    hertz.filter(|hertz| *hertz > 0).ok_or("give a whole number above 0, or `max`")
}

pub fn size(text: &str) -> Result<usize, &'static str> {
    bytes(text, 1)
}

pub fn heap_interval(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().trim_end_matches("iB");
    let text = text.strip_suffix('B').filter(|rest| !rest.is_empty()).unwrap_or(text);
    let bytes = Some(bytes(text, 1)? as u64).filter(|bytes| *bytes <= LARGEST_HEAP_INTERVAL);
    bytes.ok_or("give at most 1024G")
}

pub fn ring_size(text: &str) -> Result<usize, &'static str> {
    Some(bytes(text, page_size())?)
        .filter(|size| *size <= LARGEST_RING)
        .ok_or("a ring takes at most 1G")
}

fn bytes(text: &str, bare_unit: usize) -> Result<usize, &'static str> {
    let (number, unit) = text
        .split_at(text.find(|character: char| !character.is_ascii_digit()).unwrap_or(text.len()));
    let unit = match unit {
        "" => Some(bare_unit),
        "B" => Some(1),
        "K" | "k" => Some(1 << 10),
        "M" | "m" => Some(1 << 20),
        "G" | "g" => Some(1 << 30),
        _ => None,
    };
    let bytes =
        number.parse::<usize>().ok().zip(unit).and_then(|(number, unit)| number.checked_mul(unit));
    bytes.filter(|bytes| *bytes > 0).ok_or("give a whole number above 0, perhaps with B, K, M or G")
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    time(text, 1.0)
}

pub fn milliseconds(text: &str) -> Result<Duration, String> {
    time(text, 0.001)
}

fn time(text: &str, bare_unit: f64) -> Result<Duration, String> {
    match text.parse::<f64>() {
        Ok(number) => {
            Duration::try_from_secs_f64(number * bare_unit).map_err(|error| error.to_string())
        }
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string()),
    }
}
