//! The record of a task, as bytes.

use ciranda_scheduler::State;
use ciranda_scheduler::saved::{Cancelling, TaskImage};
use ciranda_vm::Result;

use crate::{Reader, Writer};

const STATES: [State; 6] =
    [State::Lazy, State::Ready, State::Waiting, State::Done, State::Failed, State::Cancelled];
const CANCELLINGS: [Cancelling; 3] = [Cancelling::No, Cancelling::Asked, Cancelling::CleaningUp];

fn index_of<T: PartialEq>(all: &[T], one: T) -> usize {
    all.iter().take_while(|&it| *it != one).count()
}

/// `family` is 0, or one more than the index of the root that has founded it.
pub(crate) fn write(out: &mut Writer, image: &TaskImage, family: usize) {
    out.count(index_of(&STATES, image.state));
    out.count(index_of(&CANCELLINGS, image.cancelling));
    out.byte(u8::from(image.is_hosts) | u8::from(image.consents) << 1);
    out.count(family);
    out.unsigned(image.spawn_line.into());
    out.unsigned(image.rank);
    out.byte(image.timer.is_some().into());
    image.timer.inspect(|&(left, rank)| [left, rank].into_iter().for_each(|it| out.unsigned(it)));
}

pub(crate) fn read(input: &mut Reader) -> Result<(TaskImage, usize)> {
    let (state, cancelling) = (input.one_of(&STATES)?, input.one_of(&CANCELLINGS)?);
    let (bits, family) = (input.one_of(&[0, 1, 2, 3])?, input.number()?);
    let (is_hosts, consents) = (bits & 1 != 0, bits & 2 != 0);
    let (spawn_line, rank) = (input.number()?, input.unsigned()?);
    let has_timer = input.one_of(&[false, true])?;
    let timer = if has_timer { Some((input.unsigned()?, input.unsigned()?)) } else { None };
    Ok((TaskImage { state, cancelling, is_hosts, consents, spawn_line, rank, timer }, family))
}
