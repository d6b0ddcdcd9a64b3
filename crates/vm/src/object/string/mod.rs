//! Strings of bytes. Short ones are interned, so they compare by address.
//!
//! A zero byte follows the contents of each, so that C code can read them in place.
//! The contents trail the object, except in a long [`suffix`] of another string.

mod hints;
mod suffix;

use std::cell::Cell;
use std::ops::Range;
use std::slice;

use hashbrown::HashTable;

pub use self::hints::StringPrefetcher;
use crate::heap::{Gc, Header, Heap, handle, widen};
use crate::limits::MAX_STRING_LENGTH;
use crate::value::Tag;
use crate::{Error, Result};

/// The length up to which strings are interned.
pub(crate) const MAX_SHORT_LENGTH: usize = 40;

/// What an entry in the intern table counts as. Its real size depends on the hash seed.
const INTERN_ENTRY_BYTES: usize = 12;
const MOST_CACHED_BUCKETS: usize = 64 << 10;

/// An intern table of so many buckets is kept under half full. Strings that die young then leave no
/// tombstones, and a search reads one group.
const SPARSE_BUCKETS: Range<usize> = 1 << 10..1 << 15;

/// Bits of a string's header.
pub(crate) enum StrFlags {}

impl StrFlags {
    /// Some handler overwrites fields with this name, in guarded tables too.
    pub(crate) const OVERWRITTEN: u8 = 1;
}

#[repr(C)]
pub struct StrObject {
    pub(crate) header: Header,
    /// Zero in a long string that has not been a key yet.
    pub(crate) hash: Cell<u32>,
    pub(crate) length: u32,
    /// Where a dictionary last had it as a key. Trying there first saves two reads of an index.
    pub(crate) last_position: Cell<u32>,
}

handle! {
    /// A Lua string.
    pub Str => StrObject
}

impl Str {
    /// Its contents.
    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        self.header.assert_rooted();
        self.contents()
    }

    /// As [`Str::as_bytes`], of a string that may be garbage.
    #[inline(always)]
    fn contents(&self) -> &[u8] {
        // SAFETY: `length` bytes lie there for as long as it lives, and are never written again.
        unsafe { slice::from_raw_parts(self.start(), self.len()) }
    }

    #[inline(always)]
    fn start(self) -> *const u8 {
        self.as_suffix().map_or(self.0.trailing::<u8>().cast_const(), |suffix| suffix.start)
    }

    /// Its contents, and the zero byte that follows them.
    #[inline(always)]
    pub fn as_bytes_with_nul(&self) -> &[u8] {
        // SAFETY: as in `as_bytes`, and whoever wrote those wrote the byte after them.
        unsafe { slice::from_raw_parts(self.start(), self.len() + 1) }
    }

    /// Its length in bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length as usize
    }

    /// Whether it is `""`.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The size of its block.
    #[inline(always)]
    pub(crate) fn size(self) -> usize {
        size_of::<StrObject>() + self.as_suffix().map_or(self.len() + 1, size_of_val)
    }

    #[inline(always)]
    pub(crate) fn is_short(self) -> bool {
        self.header.tag() == Tag::ShortStr
    }

    /// The hash of a short string.
    #[inline(always)]
    pub(crate) fn short_hash(self) -> u32 {
        self.hash.get()
    }

    pub(crate) fn long_hash(self, heap: &Heap) -> u32 {
        if self.hash.get() == 0 {
            self.hash.set(heap.hash_long(self.as_bytes()));
        }
        self.hash.get()
    }
}

impl PartialEq for Str {
    #[inline]
    fn eq(&self, other: &Str) -> bool {
        self.0 == other.0 || (!self.is_short() && self.as_bytes() == other.as_bytes())
    }
}

impl Eq for Str {}

/// The weak set of all short strings.
pub(crate) struct Strings {
    interned: HashTable<Str>,
    /// Where that is, once it is too large for the processor's caches.
    prefetcher: Option<StringPrefetcher>,
    /// The strings of one byte that have been needed so far. They are never collected.
    pub(crate) single_bytes: [Option<Str>; 256],
}

impl Strings {
    pub(crate) fn new() -> Strings {
        // Room for the names in the standard library.
        Strings {
            interned: HashTable::with_capacity(224),
            prefetcher: None,
            single_bytes: [None; 256],
        }
    }

    #[inline(always)]
    fn add(&mut self, string: Str) {
        let (count, buckets) = (self.interned.len(), self.interned.num_buckets());
        let hash_of = |string: &Str| widen(string.short_hash());
        if SPARSE_BUCKETS.contains(&buckets) && count > buckets * 3 / 8 {
            self.interned.reserve(buckets - count, hash_of);
        }
        let entry = self.interned.insert_unique(hash_of(&string), string, hash_of);
        self.prefetcher = (buckets > MOST_CACHED_BUCKETS)
            .then(|| StringPrefetcher::new(entry.get(), entry.bucket_index(), buckets));
    }

    pub(crate) fn shrink_if_sparse(&mut self) {
        let roomy = 4 * self.interned.len() + (16 << 10);
        if self.interned.capacity() > 4 * roomy {
            self.interned.shrink_to(roomy, |string| widen(string.short_hash()));
        }
    }

    pub(crate) fn forget_all(&mut self) {
        self.interned = HashTable::new();
    }
}

impl Heap {
    #[inline]
    pub(crate) fn string(&mut self, bytes: &[u8]) -> Result<Str> {
        match *bytes {
            [byte] => match self.strings.single_bytes[usize::from(byte)] {
                Some(string) => Ok(string),
                None => self.first_single_byte(byte),
            },
            _ if bytes.len() <= MAX_SHORT_LENGTH => self.intern(bytes),
            _ => self.long_string(bytes.len(), [bytes]),
        }
    }

    /// A short string of other than one byte, unless making it has to wait for the collector.
    #[inline(never)]
    pub(crate) fn try_intern(&mut self, bytes: &[u8]) -> Option<Str> {
        if self.is_collection_due() { None } else { self.intern(bytes).ok() }
    }

    #[cold]
    fn first_single_byte(&mut self, byte: u8) -> Result<Str> {
        let string = self.intern(&[byte])?;
        self.collector.shade(string.into());
        self.strings.single_bytes[usize::from(byte)] = Some(string);
        Ok(string)
    }

    /// The short string with these bytes, if there is one. It may be dead, so it is only a key.
    #[inline(always)]
    pub(crate) fn find_interned(&self, bytes: &[u8]) -> Option<Str> {
        self.find_hashed(bytes, self.hash_bytes(bytes))
    }

    #[inline(always)]
    #[expect(clippy::manual_find, reason = "the iterator's would not be inlined either")]
    fn find_hashed(&self, bytes: &[u8], hash: u32) -> Option<Str> {
        // `find` would call the test through a pointer.
        for &string in self.strings.interned.iter_hash(widen(hash)) {
            if string.short_hash() == hash && are_equal(string.contents(), bytes) {
                return Some(string);
            }
        }
        None
    }

    fn intern(&mut self, bytes: &[u8]) -> Result<Str> {
        let hash = self.hash_bytes(bytes);
        // The search would load the bucket only once it has the control bytes.
        self.strings.prefetcher.inspect(|it| it.prefetch_bucket(hash));
        if let Some(string) = self.find_hashed(bytes, hash) {
            self.collector.revive(string.0.erase());
            return Ok(string);
        }
        let string = self.unwritten_string(Tag::ShortStr, bytes.len(), hash)?;
        // SAFETY: the new string has room for these bytes.
        unsafe { string.0.trailing::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.charge_unchecked(INTERN_ENTRY_BYTES);
        self.strings.add(string);
        Ok(string)
    }

    /// Joins `pieces`, which must add up to `length`, into a string that is not short.
    #[inline]
    pub(crate) fn long_string(
        &mut self,
        length: usize,
        pieces: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Str> {
        debug_assert!(length > MAX_SHORT_LENGTH);
        let string = self.unwritten_string(Tag::LongStr, length, 0)?;
        let mut written = 0;
        for piece in pieces {
            let piece = piece.as_ref();
            assert!(piece.len() <= length - written);
            // SAFETY: the assertion keeps the piece inside the new string.
            unsafe {
                let place = string.0.trailing::<u8>().add(written);
                place.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
            }
            written += piece.len();
        }
        assert!(written == length);
        Ok(string)
    }

    /// A string of `length` bytes, which `fill` writes over zeros.
    #[inline]
    pub(crate) fn string_with(
        &mut self,
        length: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Str> {
        if length <= MAX_SHORT_LENGTH {
            let bytes = &mut [0; MAX_SHORT_LENGTH][..length];
            fill(bytes);
            return self.string(bytes);
        }
        let string = self.unwritten_string(Tag::LongStr, length, 0)?;
        let bytes = string.0.trailing::<u8>();
        // SAFETY: the new string has room for `length` bytes, and nobody else has seen it.
        fill(unsafe {
            bytes.write_bytes(0, length);
            slice::from_raw_parts_mut(bytes, length)
        });
        Ok(string)
    }

    #[inline(always)]
    fn unwritten_string(&mut self, tag: Tag, length: usize, hash: u32) -> Result<Str> {
        if length > MAX_STRING_LENGTH {
            self.check_room(length)?;
            return Err(Error::runtime("string length overflow"));
        }
        let block = self.object_block(size_of::<StrObject>() + length + 1)?;
        let object = StrObject {
            header: self.header(tag, 0),
            hash: hash.into(),
            length: length as u32,
            last_position: 0.into(),
        };
        // SAFETY: the block has room for the object, its bytes and the zero after them.
        unsafe {
            let string = Gc::write(block, object);
            string.trailing::<u8>().add(length).write(0);
            Ok(Str(string))
        }
    }

    /// Takes a dead string out of the intern table, or frees what it owns.
    #[inline]
    pub(crate) fn release_string(&mut self, string: Str) {
        if string.is_short() {
            let hash = widen(string.short_hash());
            if let Ok(entry) = self.strings.interned.find_entry(hash, |other| other.0 == string.0) {
                entry.remove();
            }
            self.refund(INTERN_ENTRY_BYTES);
        } else if string.as_suffix().is_some() {
            self.release_suffix(string);
        }
    }
}

/// Most names are too short for a call of `memcmp` to pay.
#[inline(always)]
fn are_equal(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (bytes.first_chunk(), bytes.last_chunk())
    }
    match a.len() {
        length if length != b.len() => false,
        2..4 => ends::<2>(a) == ends(b),
        4..8 => ends::<4>(a) == ends(b),
        8..=16 => ends::<8>(a) == ends(b),
        _ => a == b,
    }
}

impl AsRef<[u8]> for Str {
    #[inline(always)]
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}
