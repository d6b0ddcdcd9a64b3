//! The numbers that a walk has given out, by address.
//!
//! A walk mostly meets objects in the order of their addresses. A hash map would scatter them, and
//! slow down as it outgrew the cache. Here those of one page of the heap stay together.

use foldhash::HashMap;

const PAGE_BYTES: usize = 16 << 10;
/// No object is smaller than a header and one word, so no two start in one granule.
const GRANULE_BYTES: usize = 2 * size_of::<usize>();
const GRANULES: usize = PAGE_BYTES / GRANULE_BYTES;
/// A page with no more numbers than this lists them, so that a few objects take little room.
const MOST_LISTED: usize = 12;
const ABSENT: u32 = u32::MAX;

type Array = [u32; GRANULES];

enum Page {
    List { count: u8, granules: [u16; MOST_LISTED], numbers: [u32; MOST_LISTED] },
    Array(Box<Array>),
}

#[derive(Default)]
pub(super) struct Numbers {
    pages: Vec<Page>,
    indices: HashMap<usize, usize>,
    /// The page that was used last, and its index.
    last: Option<(usize, usize)>,
    arrays: usize,
    len: usize,
}

#[inline(always)]
fn split(address: usize) -> (usize, usize) {
    (address / PAGE_BYTES, address % PAGE_BYTES / GRANULE_BYTES)
}

impl Numbers {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.pages.capacity() * size_of::<Page>()
            + self.indices.capacity() * size_of::<(usize, usize)>()
            + self.arrays * size_of::<Array>()
    }

    #[inline]
    pub fn get(&self, address: usize) -> Option<u32> {
        let (page, granule) = split(address);
        match &self.pages[*self.indices.get(&page)?] {
            Page::Array(numbers) => Some(numbers[granule]).filter(|&it| it != ABSENT),
            Page::List { count, granules, numbers } => {
                position(&granules[..usize::from(*count)], granule).map(|at| numbers[at])
            }
        }
    }

    pub fn insert(&mut self, address: usize, number: u32) {
        *self.entry(address, number) = number;
    }

    #[inline(always)]
    pub fn get_or_insert(&mut self, address: usize, number: u32) -> u32 {
        *self.entry(address, number)
    }

    /// The number of `address`, which is `new` if it has had none.
    #[inline(always)]
    fn entry(&mut self, address: usize, new: u32) -> &mut u32 {
        let (page, granule) = split(address);
        let index = match self.last {
            Some((last, index)) if last == page => index,
            _ => self.turn_to(page),
        };
        let number = match &mut self.pages[index] {
            Page::Array(numbers) => &mut numbers[granule],
            list => list.place_for(granule, &mut self.arrays),
        };
        if *number == ABSENT {
            (*number, self.len) = (new, self.len + 1);
        }
        number
    }

    #[inline]
    fn turn_to(&mut self, page: usize) -> usize {
        let index = *self.indices.entry(page).or_insert_with(|| {
            self.pages.push(Page::List { count: 0, granules: [0; _], numbers: [ABSENT; _] });
            self.pages.len() - 1
        });
        self.last.insert((page, index)).1
    }
}

fn position(granules: &[u16], granule: usize) -> Option<usize> {
    granules.iter().position(|&it| usize::from(it) == granule)
}

impl Page {
    /// Where the number of `granule` is kept. A full list becomes an array, which is counted.
    #[inline(never)]
    fn place_for(&mut self, granule: usize, arrays: &mut usize) -> &mut u32 {
        if let Self::List { count, granules, numbers } = self
            && usize::from(*count) == MOST_LISTED
        {
            let mut array = Box::new([ABSENT; _]);
            granules.iter().zip(numbers).for_each(|(&it, number)| array[usize::from(it)] = *number);
            (*self, *arrays) = (Self::Array(array), *arrays + 1);
        }
        match self {
            Self::Array(numbers) => &mut numbers[granule],
            Self::List { count, granules, numbers } => {
                let end = usize::from(*count);
                let at = position(&granules[..end], granule).unwrap_or(end);
                (granules[at], *count) = (granule as u16, *count + u8::from(at == end));
                &mut numbers[at]
            }
        }
    }
}
