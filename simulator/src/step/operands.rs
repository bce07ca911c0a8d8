//! A frame's belt, or its registers.

use super::value::Value;
use beltsim_machine::conasm::Place;

/// How many values may pile up behind the belt before they are cleared away.
const LOST_VALUES: usize = 128;

/// A drop goes on the end of a tape, and the belt is the last stretch of that tape. The front of
/// the belt moves only when a phase ends, so all operations of the phase read the same belt.
#[derive(Default)]
pub struct Operands {
    /// The length of the belt, or the number of registers.
    count: usize,
    tape: Vec<Value>,
    /// `b0` is the value before this index.
    front: usize,
    /// Where the drops of the current stage start.
    fresh: usize,
    /// The values before this index are gone, since a list has replaced the belt.
    floor: usize,
    /// Up to the highest that has been written.
    registers: Vec<Value>,
    /// On a register machine, where each drop of the current stage goes.
    destinations: Vec<u16>,
}

impl Operands {
    pub fn reset(&mut self, count: usize) {
        self.tape.clear();
        self.registers.clear();
        self.destinations.clear();
        (self.count, self.front, self.fresh, self.floor) = (count, 0, 0, 0);
    }

    #[inline]
    pub fn read(&self, place: Place) -> Value {
        match place {
            Place::Belt(position) => self.tape[self.front - 1 - usize::from(position)],
            Place::Register(register) => self.registers[usize::from(register)],
            Place::InFlight(_) => unreachable!("a result in flight cannot be read"),
        }
    }

    #[inline]
    pub fn drop(&mut self, value: Value, register: Option<u16>) {
        self.tape.push(value);
        if let Some(register) = register {
            self.destinations.push(register);
        }
    }

    /// Drops the values of a rescue or of a branch, which replace a belt. On a register machine
    /// they go to these registers.
    #[inline]
    pub fn drop_list(&mut self, places: &[Place], registers: &[u16]) {
        self.floor = self.tape.len();
        self.tape.resize(self.floor + places.len(), Value::default());
        for (index, &place) in places.iter().enumerate() {
            self.tape[self.floor + index] = self.read(place);
        }
        if !registers.is_empty() {
            self.destinations.extend(registers);
        }
    }

    /// Those of the current stage.
    pub fn drops(&self) -> &[Value] {
        &self.tape[self.fresh..]
    }

    /// Ends a stage. On a register machine, this is when its results are written.
    #[inline]
    pub fn land(&mut self) {
        if !self.destinations.is_empty() {
            self.write_registers();
        }
        self.fresh = self.tape.len();
    }

    fn write_registers(&mut self) {
        for (&register, &value) in self.destinations.iter().zip(&self.tape) {
            let register = usize::from(register);
            if self.registers.len() <= register {
                self.registers.resize(register + 1, Value::default());
            }
            self.registers[register] = value;
        }
        self.destinations.clear();
        self.tape.clear();
    }

    /// Lets later operations read what has landed.
    #[inline]
    pub fn advance(&mut self) {
        self.front = self.fresh;
    }

    /// Between instructions, forgets the values that have fallen off the belt.
    #[inline]
    pub fn tidy(&mut self) {
        if self.front > self.count + LOST_VALUES {
            let lost = self.front - self.count;
            self.tape.drain(..lost);
            (self.front, self.fresh, self.floor) =
                (self.count, self.count, self.floor.saturating_sub(lost));
        }
    }

    /// The belt from `b0`, or the registers from `r0`, with all that has landed.
    pub fn contents(&self) -> impl Iterator<Item = Option<Value>> {
        let belt = self.tape[self.floor..].iter().rev();
        let held = belt.chain(&self.registers).map(|&value| value.exists().then_some(value));
        held.chain(std::iter::repeat(None)).take(self.count)
    }
}
