//! The store queue: when it has room, and which of its stores a load must wait for.
//!
//! A load knows the addresses of all older stores, as if dependences were predicted perfectly. The
//! stores to one aligned word of eight bytes form a chain, the youngest first.

use super::bookings::Queue;

const WORD: u32 = 8;
/// A loop's schedule gains little from knowing that a store is not read after more passes than this.
const FEW_PASSES: u32 = 8;

pub struct Stores {
    pub queue: Queue,
    /// The cycle in which the last reaches the cache. They do so in order.
    pub drained: u64,
    /// A ring, by serial number.
    pieces: Vec<Piece>,
    serial: u64,
    /// By a hash of the word: the serial number of its youngest piece.
    chains: Box<[u64]>,
    /// By instruction.
    passes: Vec<Passes>,
}

/// The part of a store that lies in one word.
#[derive(Clone, Copy, Default)]
struct Piece {
    word: u32,
    bytes: u8,
    older: u64,
    /// The first cycle in which a load of it can issue.
    done: u64,
    drained: u64,
    instruction: u32,
    pass: u32,
}

#[derive(Clone, Copy, Default)]
struct Passes {
    count: u32,
    is_reread: bool,
}

/// What a load finds in the queue.
pub struct Found {
    pub done: u64,
    /// Whether all its bytes are there, so that it need not wait for the cache.
    pub is_whole: bool,
}

/// The words that an access touches, each with a bit for each of its bytes. The second is mostly 0.
#[inline(always)]
fn words(address: u32, bytes: u8) -> [(u32, u8); 2] {
    let mask = ((1u32 << bytes) - 1) << (address % WORD);
    [(address / WORD, mask as u8), (address / WORD + 1, (mask >> WORD) as u8)]
}

impl Stores {
    pub fn new(size: u32) -> Stores {
        let pieces = (2 * size as usize + 1).next_power_of_two();
        Stores {
            queue: Queue::new(size),
            drained: 0,
            pieces: vec![Piece::default(); pieces],
            // So that the start of an empty chain is too old.
            serial: pieces as u64,
            chains: vec![0; 2 * pieces].into(),
            passes: Vec::new(),
        }
    }

    pub fn is_reread(&self, instruction: u32) -> bool {
        self.passes.get(instruction as usize).is_some_and(|passes| passes.is_reread)
    }

    #[inline(always)]
    fn chain(&self, word: u32) -> usize {
        (word ^ word >> 9) as usize & (self.chains.len() - 1)
    }

    #[inline(always)]
    fn piece(&self, serial: u64) -> Option<Piece> {
        let size = self.pieces.len();
        (self.serial - serial < size as u64).then(|| self.pieces[serial as usize & (size - 1)])
    }

    /// For a load that is dispatched in this cycle.
    #[inline(always)]
    pub fn search(&mut self, address: u32, bytes: u8, dispatch: u64) -> Found {
        let [first, second] = words(address, bytes);
        let found = self.search_word(first, dispatch);
        if second.1 == 0 {
            return found;
        }
        let rest = self.search_word(second, dispatch);
        Found { done: found.done.max(rest.done), is_whole: found.is_whole && rest.is_whole }
    }

    #[inline(always)]
    fn search_word(&mut self, (word, mut wanted): (u32, u8), dispatch: u64) -> Found {
        let (mut serial, mut done) = (self.chains[self.chain(word)], 0);
        while wanted != 0
            && let Some(piece) = self.piece(serial).filter(|piece| piece.drained >= dispatch)
        {
            if piece.word == word && piece.bytes & wanted != 0 {
                (done, wanted) = (done.max(piece.done), wanted & !piece.bytes);
                let passes = &mut self.passes[piece.instruction as usize];
                passes.is_reread |= passes.count.wrapping_sub(piece.pass) < FEW_PASSES;
            }
            serial = piece.older;
        }
        Found { done, is_whole: wanted == 0 }
    }

    /// `written` is the first cycle in which it can leave the queue, unless an older store is there.
    #[inline(always)]
    pub fn push(&mut self, instruction: u32, address: u32, bytes: u8, done: u64, written: u64) {
        let drained = written.max(self.drained);
        self.drained = drained;
        self.queue.push(drained);
        if self.passes.len() <= instruction as usize {
            self.passes.resize(instruction as usize + 1, Passes::default());
        }
        let count = &mut self.passes[instruction as usize].count;
        *count = count.wrapping_add(1);
        let pass = *count;
        for (word, bytes) in words(address, bytes).into_iter().take_while(|&(_, bytes)| bytes != 0)
        {
            let latest = self.chains[self.chain(word)];
            // A piece that this one hides leaves the chain, which so stays short.
            let hidden =
                self.piece(latest).filter(|piece| piece.word == word && piece.bytes & !bytes == 0);
            let older = hidden.map_or(latest, |piece| piece.older);
            self.serial += 1;
            let index = self.serial as usize & (self.pieces.len() - 1);
            self.pieces[index] = Piece { word, bytes, older, done, drained, instruction, pass };
            self.chains[self.chain(word)] = self.serial;
        }
    }
}
