//! Random programs of the shapes that the optimiser looks for and wasm-smith hardly ever makes:
//! counted loops over arrays that may overlap, small conditionals, guarded loads and divisions.

use super::nests::nest;
use super::{constant, one_of};
use beltsim_machine::ops::Type;
use fastrand::Rng;

/// In text form.
pub fn module(rng: &mut Rng) -> String {
    let is_nest = rng.u8(..4) == 0;
    Writer { rng, loops: 0 }.module(is_nest)
}

/// One that is a nest of loops over arrays.
pub fn nest_module(rng: &mut Rng) -> String {
    Writer { rng, loops: 0 }.module(true)
}

const VARIABLES: usize = 5;
const MAX_LOOPS: usize = 2;

/// `$v0`... are `i32` variables and `$w0`... `i64` ones. Each level of loops has a counter `$i` and
/// two pointers `$p` and `$q`, which only it changes.
struct Writer<'a> {
    rng: &'a mut Rng,
    loops: usize,
}

impl Writer<'_> {
    fn module(&mut self, is_nest: bool) -> String {
        let each = |count, part: &dyn Fn(usize) -> String| (0..count).map(part).collect::<String>();
        let params = each(VARIABLES, &|n| format!("(param $v{n} i32) (param $w{n} i64) "));
        let locals = each(MAX_LOOPS + 1, &|n| {
            format!("(local $i{n} i32) (local $n{n} i32) (local $p{n} i32) (local $q{n} i32) ")
        });
        let data: String =
            (0..1500).map(|_| format!("\\{:02x}", self.rng.u8(..) >> self.rng.u8(..8))).collect();
        let results =
            format!("(local.get $v0) {} {}", self.value(Type::I32, 1), self.value(Type::I64, 1));
        let body = if is_nest { nest(self.rng) } else { self.statements(4, 6) };
        format!(
            r#"(module (memory (export "memory") 1) (data (i32.const 0) "{data}")
                 (global $g (mut i32) (i32.const 3))
                 (func $touch (param i32) (result i32)
                   (i32.store8 (i32.and (local.get 0) (i32.const 511)) (global.get $g))
                   (global.set $g (local.get 0))
                   (i32.load (i32.const 260)))
                 (func (export "kernel") {params} (result i32 i32 i64) {locals} {body} {results}))"#
        )
    }

    fn any<T: Copy>(&mut self, choices: &[T]) -> T {
        one_of(self.rng, choices)
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.any(&words.split(' ').collect::<Vec<_>>())
    }

    fn statements(&mut self, depth: u32, at_most: usize) -> String {
        (0..self.rng.usize(1..=at_most)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let ty = self.any(&[Type::I32, Type::I32, Type::I32, Type::I64]);
        let (variable, value) = (self.variable(ty), self.value(ty, 2));
        match self.rng.u8(..if depth == 0 { 12 } else { 24 }) {
            0..4 => format!("(local.set {variable} {value})"),
            4..6 => {
                let (operator, name) = (self.word("add add sub xor"), name(ty));
                let sum = format!("({name}.{operator} (local.get {variable}) {value})");
                format!("(local.set {variable} ({name}.{operator} {sum} {}))", self.value(ty, 1))
            }
            6..10 => {
                let store = self.word("store store store8 store16");
                format!("({}.{store} {} {value})", name(ty), self.address())
            }
            10 if self.loops > 0 => format!("(br_if $exit {})", self.condition()),
            10 | 11 => self.rare_statement(),
            12..15 => format!("(if {} (then {}))", self.condition(), self.statements(depth / 3, 2)),
            15..17 => {
                let [first, second] = [(); 2].map(|()| self.statements(depth / 3, 2));
                format!("(if {} (then {first}) (else {second}))", self.condition())
            }
            17 => {
                let [first, second] = [(); 2].map(|()| self.condition());
                format!("(block (br_if 0 {first}) (br_if 0 {second}) {})", self.statements(1, 3))
            }
            18 => {
                let (flag, condition) = (self.variable(Type::I32), self.condition());
                let [first, second] = [(); 2].map(|()| self.statements(0, 2));
                format!(
                    "(if {condition} (then {first} (local.set {flag} (i32.const {})))) \
                     (if (local.get {flag}) (then {second}))",
                    self.rng.u8(..2)
                )
            }
            _ if self.loops < MAX_LOOPS => self.counted_loop(depth),
            _ => format!("(local.set {variable} {value})"),
        }
    }

    fn rare_statement(&mut self) -> String {
        let [value, a, b] = [(); 3].map(|()| self.value(Type::I32, 1));
        let [to, from] = [a, b].map(|x| format!("(i32.and {x} (i32.const 63))"));
        let fixed = format!("(i32.const {})", self.rng.u8(..70));
        let length =
            if self.rng.bool() { fixed } else { format!("(i32.and {value} (i32.const 31))") };
        match self.rng.u8(..8) {
            0 => format!("(local.set {} (call $touch {value}))", self.variable(Type::I32)),
            1 => format!("(global.set $g {value})"),
            2 => format!("(memory.copy {to} {from} {length})"),
            3 => format!("(memory.fill {to} {value} {length})"),
            _ => format!("(drop (i32.load {}))", self.address()),
        }
    }

    fn counted_loop(&mut self, depth: u32) -> String {
        let mut start = String::new();
        let mut advance = String::new();
        let (level, step) = (self.loops + 1, self.any(&[1, 1, 1, 2, 4, 8, -1, -4, 3]));
        let is_stream = self.rng.u8(..4) == 0;
        for pointer in ["p", "q"] {
            let near = format!("(i32.and {} (i32.const 127))", self.value(Type::I32, 1));
            let base = self.any(&[400, 400, 400, 404, 900, 900, 900, 900, 1300, 65_400]);
            let stride = if is_stream { step } else { self.any(&[step, step * 4, 0, 1, 4, -8]) };
            let name = format!("${pointer}{level}");
            start += &format!("(local.set {name} (i32.add {near} (i32.const {base})))");
            advance +=
                &format!("(local.set {name} (i32.add (local.get {name}) (i32.const {stride})))");
        }
        let (i, n) = (format!("$i{level}"), format!("$n{level}"));
        let unknown = format!("(i32.and {} (i32.const 15))", self.value(Type::I32, 1));
        let trips =
            if self.rng.bool() { unknown } else { format!("(i32.const {})", self.rng.u8(..70)) };
        let span = format!("(i32.mul (i32.add {trips} (i32.const 1)) (i32.const {step}))");
        start += &match self.rng.u8(..3) {
            0 => format!(
                "(local.set {n} (i32.const 0)) (local.set {i} (i32.sub (i32.const 0) {span}))"
            ),
            first => format!(
                "(local.set {i} (i32.const {0})) (local.set {n} (i32.add {span} (i32.const {0})))",
                (first - 1) * 100
            ),
        };
        advance += &format!("(local.set {i} (i32.add (local.get {i}) (i32.const {step})))");
        let test = self.word(if step > 0 { "ne ne lt_s lt_u" } else { "ne ne gt_s" });
        let goes_on = format!("(i32.{test} (local.get {i}) (local.get {n}))");
        self.loops += 1;
        let inner_depth = self.any(&[0, 0, depth - 1]);
        let body = if is_stream { self.stream() } else { self.statements(inner_depth, 3) };
        self.loops -= 1;
        if self.rng.u8(..4) > 0 {
            format!("{start} (block $exit (loop {body} {advance} (br_if 0 {goes_on})))")
        } else {
            format!(
                "{start} (block $exit (loop (br_if 1 (i32.eqz {goes_on})) {body} {advance} (br 0)))"
            )
        }
    }

    /// Stores that depend on loads, through two pointers that keep their distance.
    fn stream(&mut self) -> String {
        let (level, stores) = (self.loops, self.rng.usize(1..3));
        let mut place =
            || format!("offset={} (local.get ${}{level})", self.rng.u8(..12), self.word("p q"));
        let store = |_| {
            let [to, a, b] = [place(), place(), place()];
            format!(
                "(i32.store16 {to} (i32.mul (i32.load {a}) (i32.xor (i32.load8_s {b}) (local.get $v0))))"
            )
        };
        (0..stores).map(store).collect()
    }

    fn variable(&mut self, ty: Type) -> String {
        format!("${}{}", if ty == Type::I32 { 'v' } else { 'w' }, self.rng.usize(..VARIABLES))
    }

    fn address(&mut self) -> String {
        let level = self.loops;
        let pointer = format!("(local.get ${}{level})", self.word("p q"));
        let base = match self.rng.u8(..40) {
            0 => self.value(Type::I32, 0),
            1..6 => format!("(i32.const {})", self.rng.u32(256..270)),
            6..10 => format!("(i32.and {} (i32.const 255))", self.value(Type::I32, 0)),
            10..16 => format!("(i32.add {pointer} (i32.const {}))", self.rng.u8(..9)),
            16..22 => {
                let index =
                    format!("(i32.shl (local.get $i{level}) (i32.const {}))", self.rng.u8(..3));
                format!("(i32.add (i32.add {pointer} (i32.const 600)) {index})")
            }
            _ => pointer,
        };
        format!("offset={} {base}", self.any(&[0, 0, 0, 1, 4, 8, 256]))
    }

    fn condition(&mut self) -> String {
        let ty = self.any(&[Type::I32, Type::I32, Type::I32, Type::I64]);
        let compare = self.word("eq ne lt_s lt_u le_s le_u gt_s gt_u ge_s ge_u");
        match self.rng.u8(..6) {
            0 => format!("(i32.and {} (i32.const {}))", self.value(Type::I32, 1), self.word("1 4")),
            1 => format!("(i32.eqz {})", self.condition()),
            _ => format!("({}.{compare} {} {})", name(ty), self.value(ty, 1), self.value(ty, 0)),
        }
    }

    fn constant(&mut self, ty: Type) -> String {
        format!("({}.const {})", name(ty), constant(ty, self.rng).signed())
    }

    fn value(&mut self, ty: Type, depth: u32) -> String {
        let name = name(ty);
        let operand = |writer: &mut Self| writer.value(ty, depth - 1);
        match self.rng.u8(..if depth == 0 { 8 } else { 32 }) {
            0..2 => self.constant(ty),
            2 if ty == Type::I32 => format!("(local.get ${}{})", self.word("i i p"), self.loops),
            2..8 => format!("(local.get {})", self.variable(ty)),
            8..16 => {
                let is_half = ty == Type::I64 && self.rng.u8(..4) == 0;
                let load = self.word(if is_half {
                    "load32_u load32_s"
                } else {
                    "load load load8_u load8_s load16_u load16_s"
                });
                format!("({name}.{load} {})", self.address())
            }
            16..25 => {
                let operator = self.word("add add add sub mul and or xor shl shr_s shr_u rotl");
                format!("({name}.{operator} {} {})", operand(self), operand(self))
            }
            25..27 => {
                let operator = self.word("div_s div_u rem_s rem_u mul");
                let divisor = match self.rng.u8(..30) {
                    0 => operand(self),
                    _ => format!(
                        "({name}.const {})",
                        constant(ty, self.rng).signed() | self.rng.i64(1..3)
                    ),
                };
                format!("({name}.{operator} {} {divisor})", operand(self))
            }
            27 => format!("({name}.{} {})", self.word("extend8_s extend16_s clz"), operand(self)),
            28 => {
                format!("(select {} {} {})", operand(self), operand(self), self.value(Type::I32, 0))
            }
            _ if ty == Type::I64 => {
                format!(
                    "(i64.extend_i32_{} {})",
                    self.word("s u"),
                    self.value(Type::I32, depth - 1)
                )
            }
            29 => format!("(i32.wrap_i64 {})", self.value(Type::I64, depth - 1)),
            30 => self.condition(),
            _ => "(global.get $g)".to_owned(),
        }
    }
}

fn name(ty: Type) -> &'static str {
    if ty == Type::I32 { "i32" } else { "i64" }
}
