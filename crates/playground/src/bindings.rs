//! What the page's TypeScript sees of a [`Run`].

use std::time::Duration;

use wasm_bindgen::prelude::*;

use crate::local_storage::LocalStorage;
use crate::{Event, Run, Status};

#[wasm_bindgen(typescript_custom_section)]
const LISTENER: &str = "
export interface Listener {
  output(bytes: Uint8Array): void;
  outputFull(): void;
  error(report: string): void;
  turn(coroutine: bigint, seconds: number): void;
  origin(line: number): void;
  reached(line: number | undefined): void;
  slept(seconds: number): void;
  timelineFull(): void;
  closing(): void;
}";

#[wasm_bindgen]
extern "C" {
    /// Has a method for each kind of [`Event`].
    #[wasm_bindgen(typescript_type = "Listener")]
    pub type Listener;
    #[wasm_bindgen(method)]
    fn output(this: &Listener, bytes: &[u8]);
    #[wasm_bindgen(method, js_name = outputFull)]
    fn output_full(this: &Listener);
    #[wasm_bindgen(method)]
    fn error(this: &Listener, report: &str);
    #[wasm_bindgen(method)]
    fn turn(this: &Listener, coroutine: u64, seconds: f64);
    #[wasm_bindgen(method)]
    fn origin(this: &Listener, line: u32);
    #[wasm_bindgen(method)]
    fn reached(this: &Listener, line: Option<u32>);
    #[wasm_bindgen(method)]
    fn slept(this: &Listener, seconds: f64);
    #[wasm_bindgen(method, js_name = timelineFull)]
    fn timeline_full(this: &Listener);
    #[wasm_bindgen(method)]
    fn closing(this: &Listener);

    #[wasm_bindgen(js_namespace = performance)]
    fn now() -> f64;
    #[wasm_bindgen(thread_local_v2, js_namespace = performance, js_name = timeOrigin)]
    static TIME_ORIGIN: f64;
}

fn clock() -> Duration {
    Duration::from_secs_f64((TIME_ORIGIN.with(|&origin| origin) + now()) / 1e3)
}

/// What a step leaves to do.
#[wasm_bindgen]
pub enum Next {
    Step,
    Sleep,
    Finished,
    Failed,
}

/// A script that is being run, and whoever is told of its events.
#[wasm_bindgen]
pub struct Script {
    run: Run,
    listener: Listener,
    /// How many milliseconds `Next.Sleep` means.
    #[wasm_bindgen(readonly)]
    pub delay: f64,
}

#[wasm_bindgen]
impl Script {
    /// Compiles `source`. An error in it shows at the first step.
    #[wasm_bindgen(constructor)]
    pub fn new(
        source: &str,
        #[wasm_bindgen(js_name = virtualTime)] virtual_time: bool,
        seed: u32,
        #[wasm_bindgen(js_name = storageKey)] storage_key: String,
        listener: Listener,
    ) -> Result<Self, JsError> {
        let run = Run::new(source, virtual_time, seed.into(), clock, LocalStorage(storage_key))?;
        Ok(Self { run, listener, delay: 0.0 })
    }

    /// Runs one slice.
    pub fn step(&mut self) -> Next {
        let status = self.run.step();
        self.deliver();
        match status {
            Status::Busy => Next::Step,
            Status::Asleep(delay) => {
                self.delay = delay.as_secs_f64() * 1e3;
                Next::Sleep
            }
            Status::Finished => Next::Finished,
            Status::Failed => Next::Failed,
        }
    }

    /// Ends the script, and lets it clean up.
    pub fn stop(&mut self) {
        self.run.stop();
        self.deliver();
    }

    fn deliver(&mut self) {
        for event in self.run.take_events() {
            match event {
                Event::Output(bytes) => self.listener.output(&bytes),
                Event::OutputFull => self.listener.output_full(),
                Event::Error(report) => self.listener.error(&report),
                Event::Turn { coroutine, time } => {
                    self.listener.turn(coroutine, time.as_secs_f64())
                }
                Event::Origin(line) => self.listener.origin(line),
                Event::Reached(line) => self.listener.reached(line),
                Event::Slept(length) => self.listener.slept(length.as_secs_f64()),
                Event::TimelineFull => self.listener.timeline_full(),
                Event::Closing => self.listener.closing(),
            }
        }
    }
}
