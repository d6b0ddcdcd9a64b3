//! What a mix is made of, and how a seed chooses one.

use std::hash::{DefaultHasher, Hash, Hasher};

use ciranda::{CollectorMode, Cx, Jit};
#[cfg(feature = "stress")]
use ciranda_vm::{HasVm, Stress};
use fastrand::Rng;

#[derive(Debug)]
pub struct Mix {
    pub jit: Jit,
    /// The default, if it is none.
    pub collector: Option<CollectorMode>,
    #[cfg(feature = "stress")]
    pub stress: Stress,
    /// Whether steps have a little fuel each.
    pub preempts: bool,
    /// Whether the script moves to a new state after each step.
    pub saves: bool,
    /// If it is above 1, that is so after only one step in this many.
    pub save_rarity: u64,
    pub debugs: bool,
    /// Whether `pcall` is a C function.
    pub calls_through_c: bool,
    /// Whether each step has a new OS thread, and shares the universe with another.
    pub shares: bool,
    /// Whether the seed asks for refusals, which only some scripts can take.
    pub could_refuse_memory: bool,
    pub refuses_memory: bool,
    pub virtual_time: bool,
    pub random: Rng,
}

fn mentions(source: &[u8], marks: &[&str]) -> bool {
    let source = String::from_utf8_lossy(source);
    marks.iter().any(|mark| source.contains(mark))
}

/// Whether it leans on nothing that a save leaves out: hooks, the finalisers of garbage, the
/// collector's settings, the addresses in texts, or the iterator over a file.
pub fn can_be_saved(source: &[u8]) -> bool {
    !mentions(source, &["sethook", "hook_calls", "__gc", "io.lines", ":lines"])
        && !mentions(source, &["\"incremental\"", "\"generational\"", "\"stop\"", "0x%x", "%p"])
}

impl Mix {
    /// Nothing but the interpreter.
    pub fn plain(source: &[u8], seed: u64) -> Mix {
        let mut hasher = DefaultHasher::new();
        (source, seed).hash(&mut hasher);
        Mix {
            jit: Jit::Off,
            collector: None,
            #[cfg(feature = "stress")]
            stress: Stress::Off,
            preempts: false,
            saves: false,
            save_rarity: 1,
            debugs: false,
            calls_through_c: false,
            shares: false,
            could_refuse_memory: false,
            refuses_memory: false,
            virtual_time: false,
            random: Rng::with_seed(hasher.finish()),
        }
    }

    /// Saves at random points, and nothing else.
    pub fn saved(source: &[u8], seed: u64) -> Mix {
        Mix {
            jit: Jit::On,
            preempts: true,
            saves: can_be_saved(source),
            ..Mix::plain(source, seed)
        }
    }

    /// Anything that the script does not itself look at.
    pub fn random(source: &[u8], seed: u64) -> Mix {
        let plain = Mix::plain(source, seed);
        let mut random = plain.random.clone();
        let modes = [CollectorMode::Generational, CollectorMode::Incremental];
        let watches_collector =
            mentions(source, &["collectgarbage(\"", "collectgarbage \"", "__gc"]);
        // On a small stack, C functions nest less deep.
        let nests_deep = mentions(source, &["stack overflow"]);
        let saves = random.u8(..3) == 0 && can_be_saved(source);
        Mix {
            jit: [Jit::Off, Jit::On, Jit::Eager, Jit::Faulty, Jit::Baseline][random.usize(..5)],
            collector: random.choice(modes).filter(|_| !watches_collector),
            #[cfg(feature = "stress")]
            stress: [Stress::Off, Stress::Step, Stress::Minor, Stress::Collect][random.usize(..4)],
            preempts: random.bool() || saves,
            saves,
            debugs: random.u8(..4) == 0,
            calls_through_c: random.u8(..4) == 0 && super::c_pcall::IS_SUPPORTED && !nests_deep,
            shares: random.u8(..4) == 0 && !watches_collector,
            could_refuse_memory: random.u8(..4) == 0 && ciranda_vm::IS_STRESSED,
            random,
            ..plain
        }
    }

    /// Leaves its slow choices to one mix in `rarity`, and its saves to one step in as many.
    pub fn make_cheaper(&mut self, rarity: u64) {
        self.save_rarity = rarity;
        if self.random.u64(..rarity) == 0 {
            return;
        }
        (self.saves, self.debugs, self.shares) = (false, false, false);
        if let Jit::Eager | Jit::Faulty = self.jit {
            self.jit = Jit::Baseline;
        }
        #[cfg(feature = "stress")]
        {
            self.stress = Stress::Off;
        }
    }

    /// The allocations to refuse in the next step.
    pub fn refusal(&mut self) -> Refusal {
        let refused = if self.refuses_memory { self.random.usize(1..=3) } else { 0 };
        Refusal { granted: self.random.usize(..2000), refused, has_raised: false }
    }
}

/// Some allocations in a row that fail, which takes a stress build.
#[cfg_attr(not(feature = "stress"), expect(dead_code))]
pub struct Refusal {
    granted: usize,
    refused: usize,
    /// Whether that has made an error.
    pub has_raised: bool,
}

impl Refusal {
    pub fn during<R>(&mut self, cx: &mut Cx, work: impl FnOnce(&mut Cx) -> R) -> R {
        #[cfg(feature = "stress")]
        cx.vm().refuse_allocations(self.granted, self.refused);
        let outcome = work(cx);
        #[cfg(feature = "stress")]
        {
            cx.vm().refuse_allocations(0, 0);
            self.has_raised = cx.vm().has_raised_memory_error();
        }
        outcome
    }
}
