// SPDX-License-Identifier: Apache-2.0
//! Built as a library for wasm32-unknown-unknown, and as a WASI command.
#![allow(dead_code)]

trait Check {
    fn verify(&self, order: u32) -> u32;
}

struct Card(Vec<u32>);

impl Check for Card {
    #[inline(never)]
    fn verify(&self, order: u32) -> u32 {
        self.0.iter().fold(order, |sum, digit| sum * 3 % 97 + digit)
    }
}

#[inline(never)]
fn pay(check: &dyn Check, order: u32) -> u32 {
    check.verify(order) + format!("order {order}").len() as u32
}

#[no_mangle]
pub extern "C" fn run() -> u32 {
    let card = Card((1..20).collect());
    (8..12).map(|order| pay(&card, order)).sum()
}

fn main() {
    let path = std::env::args().nth(1).expect("no file was named");
    let text = std::fs::read_to_string(path).unwrap();
    let ledger = text.repeat(1 << 18);
    let user = std::env::var("USER").unwrap_or_default();
    println!("{user} {} {}", ledger.len(), run());
    std::process::exit(text.trim().parse().unwrap());
}
