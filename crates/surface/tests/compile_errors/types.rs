use std::time::Instant;

use ciranda::{UserData, methods};

#[derive(UserData)]
struct Timer;

#[methods]
impl Timer {
    fn start_at(&self, _when: Instant) {}

    fn now(&self) -> Instant {
        Instant::now()
    }
}

fn main() {}
