//! An async task that blocks its thread, under the smallest of executors.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

struct YieldOnce(bool);

impl Future for YieldOnce {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) { Poll::Ready(()) } else { Poll::Pending }
    }
}

#[inline(never)]
fn read_settings() {
    std::thread::sleep(Duration::from_millis(60));
    std::hint::black_box(1);
}

#[inline(never)]
fn warm_up() {
    std::thread::sleep(Duration::from_millis(50));
    std::hint::black_box(2);
}

async fn answer() {
    YieldOnce(false).await;
    read_settings();
    std::hint::black_box(3);
}

#[inline(never)]
fn block_on(mut task: Pin<&mut dyn Future<Output = ()>>) {
    while task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
}

fn main() {
    warm_up();
    block_on(std::hint::black_box(pin!(answer())));
}
