//! The patterns that one VM has used lately, and the compiled forms of those that it uses often.
//!
//! A pattern can be in one small set of places, chosen by a fixed hash of its text. So fuel repeats
//! from run to run, and a collision costs only the saving. Each place has a score, which a use
//! raises and a miss in its set lowers. When more patterns come round than there are places, none
//! scores enough to be compiled, and no time goes into forms that are dropped before their next use.

use std::rc::Rc;

use super::Pattern;

/// The most that the compiled patterns hold.
const MAX_CACHE_BYTES: usize = 256 << 10;

/// A pattern larger than this is compiled at each use.
const MAX_ENTRY_BYTES: usize = MAX_CACHE_BYTES / 8;

const SETS: usize = 128;
const PLACES_PER_SET: usize = 4;

/// The score at which a pattern is worth compiling, and past which it does not rise.
const COMPILING_SCORE: u8 = 8;

/// A pattern of up to this many bytes is all in its [`Key`].
const KEY_BYTES: usize = 16;

/// The length and both ends of a pattern, which are quick to read and to compare.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Key {
    head: u64,
    tail: u64,
    length: usize,
}

impl Key {
    /// In a short text the head and the tail overlap.
    #[inline(always)]
    fn new(text: &[u8]) -> Self {
        let (head, tail) =
            if let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) {
                (u64::from_le_bytes(head), u64::from_le_bytes(tail))
            } else if let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) {
                (u32::from_le_bytes(head).into(), u32::from_le_bytes(tail).into())
            } else if let (Some(&first), Some(&last)) = (text.first(), text.last()) {
                (u16::from_le_bytes([first, text[text.len() / 2]]).into(), last.into())
            } else {
                (0, 0)
            };
        Self { head, tail, length: text.len() }
    }

    #[inline(always)]
    fn hash(self, text: &[u8]) -> u32 {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(GOLDEN_RATIO);
        let mut hash = mix(self.length as u64, self.head);
        for &word in middle_words(text) {
            hash = mix(hash, u64::from_le_bytes(word));
        }
        (mix(hash, self.tail) >> u32::BITS) as u32
    }
}

/// The words of `text` that lie between the head and the tail of its [`Key`].
#[inline(always)]
fn middle_words(text: &[u8]) -> &[[u8; 8]] {
    let middle = if text.len() > KEY_BYTES { &text[8..text.len() - 1] } else { &[] };
    middle.as_chunks().0
}

/// A compiled pattern with its text.
pub(crate) struct Cached {
    key: Key,
    middle: Box<[[u8; 8]]>,
    pub(in crate::string) pattern: Pattern,
}

impl Cached {
    /// A middle is a word or two, for which a call of `memcmp` does not pay.
    #[inline(always)]
    fn has_middle(&self, words: &[[u8; 8]]) -> bool {
        let mut index = 0;
        while index < words.len() && self.middle.get(index) == Some(&words[index]) {
            index += 1;
        }
        index == words.len()
    }

    /// About the memory that it holds.
    #[inline]
    pub(in crate::string) fn size(&self) -> usize {
        size_of_val(&*self.middle) + self.pattern.size()
    }
}

#[derive(Clone, Default)]
struct Set {
    hashes: [u32; PLACES_PER_SET],
    scores: [u8; PLACES_PER_SET],
    compiled: [Option<Rc<Cached>>; PLACES_PER_SET],
}

/// The patterns of one VM.
#[derive(Default)]
pub(crate) struct PatternCache {
    /// Empty until a pattern is used.
    sets: Box<[Set]>,
    /// What the compiled patterns hold.
    bytes: usize,
    /// The next place to empty when they hold too much.
    next_evicted: usize,
}

impl PatternCache {
    /// Counts a use of `text`. Gives its compiled form, or else whether it is worth compiling.
    #[inline(always)]
    pub(in crate::string) fn get(&mut self, text: &[u8]) -> Result<&Rc<Cached>, bool> {
        let key = Key::new(text);
        let hash = key.hash(text);
        if let Some(place) = self.use_compiled(text, key, hash) {
            return self.sets[set_of(hash)].compiled[place].as_ref().ok_or(false);
        }
        Err(self
            .count_use(hash)
            .is_some_and(|place| self.sets[set_of(hash)].scores[place] == COMPILING_SCORE))
    }

    /// As [`PatternCache::get`], but it counts nothing if there is no compiled form.
    #[inline(always)]
    pub(in crate::string) fn compiled(&mut self, text: &[u8]) -> Option<&Cached> {
        let key = Key::new(text);
        let hash = key.hash(text);
        let place = self.use_compiled(text, key, hash)?;
        self.sets[set_of(hash)].compiled[place].as_deref()
    }

    /// The place of the compiled form in its set, if there is one, whose score is then raised.
    #[inline(always)]
    fn use_compiled(&mut self, text: &[u8], key: Key, hash: u32) -> Option<usize> {
        let set = self.sets.get_mut(set_of(hash))?;
        let place = set.hashes.iter().position(|&other| other == hash)?;
        let cached = set.compiled[place].as_ref()?;
        (cached.key == key && cached.has_middle(middle_words(text))).then(|| {
            set.scores[place] = COMPILING_SCORE;
            place
        })
    }

    /// Returns the place that the pattern with this hash has in its set, if it has one or gets one.
    #[inline(never)]
    fn count_use(&mut self, hash: u32) -> Option<usize> {
        if self.sets.is_empty() {
            self.sets = vec![Set::default(); SETS].into();
        }
        let set = &mut self.sets[set_of(hash)];
        if let Some(place) = set.hashes.iter().position(|&other| other == hash) {
            set.scores[place] = COMPILING_SCORE.min(set.scores[place] + 1);
            return Some(place);
        }
        let Some(place) = set.scores.iter().position(|&score| score == 0) else {
            set.scores = set.scores.map(|score| score - 1);
            return None;
        };
        (set.hashes[place], set.scores[place]) = (hash, 1);
        self.bytes -= set.compiled[place].take().map_or(0, |old| old.size());
        Some(place)
    }

    /// Compiles `text`, and keeps the result if the pattern has a place.
    pub(in crate::string) fn compile(&mut self, text: &[u8]) -> Rc<Cached> {
        let key = Key::new(text);
        let is_kept = text.len() <= MAX_ENTRY_BYTES;
        let middle = if is_kept { middle_words(text).into() } else { Box::default() };
        let cached = Rc::new(Cached { key, middle, pattern: Pattern::compile(text) });
        let hash = key.hash(text);
        if is_kept
            && cached.size() <= MAX_ENTRY_BYTES
            && let Some(place) = self.count_use(hash)
        {
            self.evict(set_of(hash), place);
            while self.bytes + cached.size() > MAX_CACHE_BYTES {
                self.next_evicted = (self.next_evicted + 1) % (SETS * PLACES_PER_SET);
                self.evict(self.next_evicted % SETS, self.next_evicted / SETS);
            }
            self.bytes += cached.size();
            let set = &mut self.sets[set_of(hash)];
            (set.scores[place], set.compiled[place]) = (COMPILING_SCORE, Some(Rc::clone(&cached)));
        }
        cached
    }

    fn evict(&mut self, set: usize, place: usize) {
        let set = &mut self.sets[set];
        set.scores[place] = 0;
        self.bytes -= set.compiled[place].take().map_or(0, |old| old.size());
    }
}

/// The set for a hash, from its highest bits, which are mixed best.
#[inline(always)]
fn set_of(hash: u32) -> usize {
    (hash >> (u32::BITS - SETS.ilog2())) as usize
}
