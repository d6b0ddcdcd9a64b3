use ciranda::{UserData, methods};

#[derive(UserData)]
struct Socket;

#[methods]
impl Socket {
    async fn read(&mut self) {}
}

#[derive(UserData)]
struct Gauge;

#[methods]
impl Gauge {
    #[lua(get)]
    fn level(&self, _scale: f64) {}
}

#[derive(UserData)]
struct Point {
    #[lua(read)]
    x: f64,
}

fn main() {}
