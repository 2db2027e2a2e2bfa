//! Calls functions from the main thread, another thread and a child. Each call prints, after its
//! probe's name, the values that the probe must see.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

mod shop {
    use std::hint::black_box;

    #[derive(Clone, Copy, Debug)]
    pub enum State {
        Open,
        Paid,
    }

    pub struct Order {
        pub owner: String,
        pub state: State,
        pub price: f32,
        pub sizes: Vec<i16>,
        pub pair: (char, bool),
    }

    #[inline(never)]
    pub fn handle(id: i32, who: &str, order: &Order) -> i64 {
        black_box((who, order));
        let total = black_box(i64::from(id) * -3);
        black_box(total) // with the total
    }

    #[inline(never)]
    pub fn keep<T: Copy>(item: T) -> T {
        black_box(item)
    }

    #[inline(always)]
    pub fn note(amount: u32) {
        black_box(amount);
    }
}

static OPENED: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
}

#[inline(never)]
fn twice(id: u32) {
    shop::note(id);
    if id % 2 == 1 {
        shop::note(black_box(id + 1000));
    }
}

fn work(who: &str) {
    for id in (0..3).map(|step| black_box(step + i32::from(who.as_bytes()[0]))) {
        let state = [shop::State::Open, shop::State::Paid][id as usize % 2];
        let owner = format!("{who}-é{id}");
        let order = shop::Order { owner, state, price: 1.5, sizes: vec![4, -9], pair: ('ß', true) };
        let total = shop::handle(id, black_box(who), &order);
        println!(
            "handle id={id} who={who:?} owner={:?} state={:?} price={} size={} past=<out-of-range> \
             letter={:?} opened={}",
            order.owner,
            order.state,
            order.price,
            order.sizes[1],
            order.pair.0,
            OPENED.load(Ordering::Relaxed),
        );
        println!("total total={total}\nresult retval={total}");
        println!("keep item={}\nkeep item={}", shop::keep(id as u8), shop::keep(-i64::from(id)));
        println!("keep item={:?}", shop::keep(black_box(who)));
        twice(id as u32);
        println!("note amount={id}");
        if id % 2 == 1 {
            println!("note amount={}", id + 1000);
        }
    }
}

fn main() {
    black_box(&OPENED).store(42, Ordering::Relaxed);
    work("main");
    std::thread::spawn(|| work("thread")).join().unwrap();
    let mut status = 0;
    // SAFETY: no other thread is left, and the status is a local.
    unsafe {
        match fork() {
            0 => work("child"),
            _ => assert!(wait(&mut status) > 0 && status == 0),
        }
    }
}
