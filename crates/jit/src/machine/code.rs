//! Machine code that is being written, and what is left to fill in.

use super::Machine;

const BYTES_PER_LABEL: usize = 20;

/// A position in the code, which may be referred to before it is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

#[derive(Clone, Copy)]
enum Binding {
    Unknown,
    At(u32),
    SameAs(Label),
}

#[derive(Default)]
pub struct Code {
    bytes: Vec<u8>,
    labels: Vec<Binding>,
    /// Where labels are referred to, and where the size of the native frame goes.
    references: Vec<(u32, Label)>,
    frame_sizes: Vec<u32>,
    /// The words that are to follow the instructions.
    literals: Vec<(i64, Label)>,
}

impl Code {
    pub fn position(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    pub(super) fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Adds the first `count` of `bytes`. Copying them all takes no call.
    #[inline(always)]
    pub(super) fn put_first<const N: usize>(&mut self, bytes: [u8; N], count: usize) {
        self.put(&bytes);
        self.bytes.truncate(self.bytes.len() - N + count);
    }

    /// Makes room for about so many bytes, and for their labels.
    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
        self.labels.reserve(bytes / BYTES_PER_LABEL);
        self.references.reserve(bytes / BYTES_PER_LABEL);
    }

    #[inline]
    pub fn label(&mut self) -> Label {
        self.labels.push(Binding::Unknown);
        Label(self.labels.len() as u32 - 1)
    }

    /// Makes `label` the position of the next instruction.
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = Binding::At(self.bytes.len() as u32);
    }

    /// Makes `label` the same as `other`, which must not lead back to it.
    pub fn bind_to(&mut self, label: Label, other: Label) {
        self.labels[label.0 as usize] = Binding::SameAs(other);
    }

    /// Notes that the next four bytes refer to `label`.
    #[inline]
    pub(super) fn refer_to(&mut self, label: Label) {
        self.references.push((self.bytes.len() as u32, label));
    }

    /// Notes that the next four bytes hold the size of the native frame.
    pub(super) fn note_frame_size(&mut self) {
        self.frame_sizes.push(self.bytes.len() as u32);
    }

    /// The label of a word that can be loaded.
    pub(super) fn literal(&mut self, word: i64) -> Label {
        self.literals.iter().find(|it| it.0 == word).map(|it| it.1).unwrap_or_else(|| {
            let label = self.label();
            self.literals.push((word, label));
            label
        })
    }

    fn position_of(&self, mut label: Label) -> u32 {
        loop {
            match self.labels[label.0 as usize] {
                Binding::At(position) => return position,
                Binding::SameAs(other) => label = other,
                Binding::Unknown => unreachable!("each label that is used gets bound"),
            }
        }
    }

    pub(super) fn finish<M: Machine>(mut self, frame_bytes: u32) -> Vec<u8> {
        self.bytes.resize(self.bytes.len().next_multiple_of(size_of::<i64>()), 0);
        for (word, label) in std::mem::take(&mut self.literals) {
            self.bind(label);
            self.put(&word.to_le_bytes());
        }
        for &(at, label) in &self.references {
            let distance = self.position_of(label) as i32 - at as i32;
            M::patch_reference(&mut self.bytes[at as usize..][..4], distance);
        }
        for &at in &self.frame_sizes {
            M::patch_frame(&mut self.bytes[at as usize..][..4], frame_bytes);
        }
        self.bytes
    }
}
