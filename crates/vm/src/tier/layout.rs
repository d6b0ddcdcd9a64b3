//! Where compiled code finds things: offsets in bytes, and the words that start new objects.
//! It is made only for 64-bit, little-endian processors.

#![allow(missing_docs)]

use std::mem::offset_of;

use ciranda_bytecode::{Count, Reg};

use super::{TableLayout, Tag};
use crate::heap::{Colour, Header};
use crate::interpreter::Linked;
pub use crate::interpreter::VALUES_PER_FUEL;
use crate::object::{
    Closure, ClosureObject, FrameFlags, FrameInfoWord, FrameRecord, NativeClosureObject,
    ProtoObject, Results, StrObject, ThreadFlags, ThreadObject, ThreadState, Upvalue,
    UpvalueObject, UserdataObject,
};
use crate::operations::CacheEntry;
use crate::table::{Entry, Layout, Prefix, Shape, ShapeId, TableFlags, TableObject};
use crate::{Event, Then, Value, Vm};

macro_rules! offsets {
    ($($name:ident: $owner:ty => $($field:ident).+,)*) => {
        $(pub const $name: i32 = offset_of!($owner, $($field).+) as i32;)*
    };
}

offsets! {
    THREAD: Vm => thread,
    FUEL: Vm => fuel,
    CURSOR: Vm => heap.objects.cursor,
    LIMIT: Vm => heap.objects.limit,
    MARKED_COLOUR: Vm => heap.collector.marked,
    SINGLE_BYTES: Vm => heap.strings.single_bytes,
    STACK_FLOOR: Vm => entry.running.stack_floor,
    ALLOCATED: Vm => tier.allocated,
    TYPE_NAMES: Vm => tier.type_names,
    SLOW_SWITCH_FLAGS: Vm => slow_switch_flags,
    EPOCH: Vm => heap.units.epoch,
    ENTERED: Vm => entry.running.entered,
    CONTINUATIONS: Vm => heap.units.continuations,
    SHAPES: Vm => heap.shapes.address,
    CHAINS: Vm => chains.address,
    CHAIN_MASK: Vm => chains.mask,
    CHAIN_EPOCH: Vm => heap.chain_epoch,
    TYPE_METATABLES: Vm => type_metatables,

    TOP: ThreadObject => top,
    STACK_END: ThreadObject => stack_end,
    FRAMES_END: ThreadObject => frames_end,
    DEPTH: ThreadObject => depth,
    INHERITED_DEPTH: ThreadObject => inherited_depth,
    TOP_FRAME: ThreadObject => frame,
    LINK: ThreadObject => link,
    YIELD_BARRIERS: ThreadObject => yield_barriers,
    FIRST_OPEN: ThreadObject => first_open,
    TOP_CLOSABLE: ThreadObject => top_closable,

    HANDLER: Linked => handler,

    FRAME_IP: FrameRecord => resume,
    FRAME_BASE: FrameRecord => base,
    FRAME_FUNCTION: FrameRecord => function,
    FRAME_INFO: FrameRecord => info,

    COLOUR: Header => colour,
    FLAGS: Header => flags,
    DETAIL: Header => detail,

    SHAPE: TableObject => shape,
    FIELD_CAPACITY: TableObject => field_capacity,
    ARRAY_LENGTH: TableObject => array_length,
    ARRAY_CAPACITY: TableObject => array_capacity,
    METATABLE: TableObject => metatable,
    ARRAY: TableObject => array,
    FIELDS: TableObject => fields,
    SHAPE_BUCKETS: Shape => buckets,
    SHAPE_KEYS: Shape => keys_address,
    ENTRY_KEY: Entry => key_bits,
    ENTRY_KEY_TAG: Entry => key_tag,
    CHAIN_METATABLE: CacheEntry => metatable,
    CHAIN_NAME: CacheEntry => name,
    CHAIN_STAMP: CacheEntry => stamp,
    CHAIN_SLOT: CacheEntry => slot,

    CLOSURE_ARITY: ClosureObject => arity,
    CLOSURE_FRAME_BYTES: ClosureObject => frame_bytes,
    CLOSURE_PROTO: ClosureObject => proto,
    CLOSURE_NATIVE: NativeClosureObject => native,
    PROTO_ARITY: ProtoObject => arity,
    PROTO_ENTRY: ProtoObject => native_entry,
    PROTO_FIRST_IP: ProtoObject => entry,
    UPVALUE_SLOT: UpvalueObject => slot,
    UPVALUE_VALUE: UpvalueObject => storage,
    STRING_LENGTH: StrObject => length,
    STRING_HASH: StrObject => hash,
    LAST_POSITION: StrObject => last_position,
    USERDATA_METATABLE: UserdataObject => metatable,
}

/// From a dictionary's first entry.
pub const DICTIONARY_LENGTH: i32 = before_entries(offset_of!(Prefix, length));
pub const RUN_LENGTH: i32 = before_entries(offset_of!(Prefix, run_length));
pub const RUN_END: i32 = before_entries(offset_of!(Prefix, run_end));
pub const RUN_STEP: i32 = before_entries(offset_of!(Prefix, run_step));

const fn before_entries(offset: usize) -> i32 {
    offset as i32 - size_of::<Prefix>() as i32
}

/// Of a value's tag. Its payload comes first.
pub const TAG: i32 = 8;
pub const STRING_BYTES: i32 = size_of::<StrObject>() as i32;

pub const NATIVE_UPVALUES: i32 = size_of::<NativeClosureObject>() as i32;
/// Of the byte of a native frame's info that is its next step.
pub const FRAME_STEP: i32 = FRAME_INFO + FrameInfoWord(0).at(1, 0).0.trailing_zeros() as i32 / 8;

pub const VALUE_BYTES: i32 = size_of::<Value>() as i32;
pub const ENTRY_BYTES: i32 = size_of::<Entry>() as i32;
pub const SHAPE_BYTES: i32 = size_of::<Shape>() as i32;
pub const BUCKETS: u32 = crate::table::BUCKETS as u32;
pub const CHAIN_BYTES: i32 = size_of::<CacheEntry>() as i32;
pub const FRAME_BYTES: i32 = size_of::<FrameRecord>() as i32;
pub const TABLE_BYTES: i32 = size_of::<TableObject>() as i32;
pub const UPVALUE_BYTES: u32 = Upvalue::SIZE as u32;
pub const MOST_TABLE_BYTES: u32 =
    (TABLE_BYTES + crate::table::MAX_INLINE_SLOTS as i32 * VALUE_BYTES) as u32;

pub const WATCHED: u8 = Colour::WATCHED;
pub const GUARDED: u8 = TableFlags::GUARDED;
pub const DRAINING: u8 = TableFlags::DRAINING;
pub const MEASURED: u8 = TableFlags::MEASURED;
pub const NO_SHAPE: i64 = ShapeId::DICTIONARY.0 as i64;
pub const DICTIONARY_CAPACITY: u8 = crate::table::DICTIONARY_CAPACITY;

pub const ROOT: u8 = ThreadFlags::ROOT;
pub const FRESH: i64 = ThreadState::Fresh as i64;
pub const YIELDED: i64 = ThreadState::Yielded as i64;
pub const ACTIVE: i64 = ThreadState::Active as i64;
pub const OPEN_RESULTS: i64 = Results::OPEN.0 as i64;
pub const RETURN_STEP: i64 = Then::RETURN.step as i64;
/// How many continuations are at hand. It is a power of two.
pub const CONTINUATION_COUNT: usize = 256;

/// The first word of a new upvalue.
pub const UPVALUE_WORD: u64 = Tag::Upvalue as u64;
/// The bit of a frame's info that says that a tail call has replaced its function.
pub const TAIL_CALL_INFO: u64 = FrameInfoWord(0).with(FrameFlags::TAIL).0;
/// Where in a Lua frame's info the number of slots is by which its base was moved up.
pub const SHIFT_IN_INFO: u32 = FrameInfoWord(0).at(0, 1).0.trailing_zeros();

/// What a caller does with results.
#[derive(Clone, Copy)]
pub enum Delivery {
    Count(Count),
    Store(Reg),
    Condition,
    /// The caller is a native function.
    Native,
}

/// The info of a Lua frame whose base is moved up by `shift` slots.
pub fn frame_info(delivery: Delivery, shift: u32) -> u64 {
    let results = match delivery {
        Delivery::Count(count) => count.into(),
        Delivery::Store(register) => Results::store_in(register),
        Delivery::Condition => Results::CONDITION,
        Delivery::Native => Results::NATIVE,
    };
    FrameInfoWord::new(results).at(0, shift as usize).0
}

/// The info of a frame with `info`, once a tail call has replaced its function.
pub fn with_tail_call(info: u64, shift: u32) -> u64 {
    FrameInfoWord(info | TAIL_CALL_INFO).at(0, shift as usize).0
}

/// The info of the frame of a `pcall` that waits for its function.
pub fn pcall_info(delivery: Delivery) -> u64 {
    let info = FrameInfoWord(frame_info(delivery, 0)).waiting(Then::PCALL_RETURN);
    info.with(FrameFlags::WAITING | FrameFlags::NATIVE).0
}

/// A native function in which a thread is left.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    Resume,
    Wrapped,
    Yield,
}

/// The info of its frame.
pub fn waiting_info(kind: Waiting, delivery: Delivery) -> u64 {
    let (then, flags) = match kind {
        Waiting::Resume => (Then::RESUME_RETURN, 0),
        Waiting::Wrapped => (Then::WRAP_RETURN, FrameFlags::CLOSURE),
        Waiting::Yield => (Then::RETURN, 0),
    };
    FrameInfoWord(frame_info(delivery, 0)).waiting(then).with(FrameFlags::NATIVE | flags).0
}

/// Where the VM has the address of the metatable of strings, or 0.
pub fn string_metatable() -> i32 {
    TYPE_METATABLES + (Tag::ShortStr.type_index() * size_of::<usize>()) as i32
}

pub fn pcall_address() -> u64 {
    Value::from(&crate::builtins::PCALL).bits()
}

pub fn absence_bit(event: Event) -> u8 {
    event.absence_bit()
}

/// The address of what looks like the header of a metatable that is known to lack every handler.
pub fn empty_metatable() -> u64 {
    static HEADER: [u8; size_of::<Header>()] = [u8::MAX; _];
    HEADER.as_ptr().expose_provenance() as u64
}

/// The address of a value that is not nil.
pub fn some_value() -> u64 {
    static TRUE: [u64; 2] = [0, Tag::True as u64];
    TRUE.as_ptr().expose_provenance() as u64
}

pub fn fits_one_block(fields: u8, items: u8) -> bool {
    Layout::fits(fields.into(), items.into())
}

pub fn table_bytes(TableLayout { shape, fields, items }: TableLayout) -> u32 {
    Layout { shape: ShapeId(shape), fields, items }.block_bytes() as u32
}

/// The first two words of a new table with so many items.
pub fn table_words(layout: TableLayout, length: usize) -> [u64; 2] {
    let at = |offset: i32, number: u64| u128::from(number) << (8 * offset);
    let words = at(0, Tag::Table as u64)
        | at(SHAPE, layout.shape.into())
        | at(FIELD_CAPACITY, layout.fields.into())
        | at(offset_of!(TableObject, inline_slots) as i32, (layout.fields + layout.items).into())
        | at(ARRAY_LENGTH, length as u64)
        | at(ARRAY_CAPACITY, layout.items.into());
    [words as u64, (words >> 64) as u64]
}

pub fn closure_bytes(upvalues: usize) -> u32 {
    Closure::size(upvalues) as u32
}

pub fn closure_upvalue(index: usize) -> i32 {
    Closure::size(index) as i32
}

pub(super) fn closure_word(upvalues: u8, arity: u16, frame_bytes: u16) -> u64 {
    let at = |offset: i32, number: u64| number << (8 * offset);
    at(0, Tag::Closure as u64)
        | at(DETAIL, upvalues.into())
        | at(CLOSURE_ARITY, arity.into())
        | at(CLOSURE_FRAME_BYTES, frame_bytes.into())
}
