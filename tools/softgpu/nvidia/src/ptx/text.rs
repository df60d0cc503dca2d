//! PTX text, with fresh registers and labels.

use std::fmt;

use softgpu_ir::Width;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub width: Width,
    number: u32,
}

impl Register {
    /// The PTX type that moves it.
    pub fn bits(self) -> &'static str {
        ["pred", "b32", "b64"][self.width as usize]
    }
}

impl fmt::Display for Register {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "%{}{}", ["p", "r", "d"][self.width as usize], self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "L{}", self.0)
    }
}

/// The predicate in front of an instruction, if it has one.
#[derive(Clone, Copy)]
pub struct Guard(pub Option<Register>);

impl fmt::Display for Guard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some(predicate) => write!(out, "@{predicate} "),
            None => Ok(()),
        }
    }
}

/// The body of a kernel.
#[derive(Default)]
pub struct Text {
    pub current: String,
    /// Rare paths, which go behind everything else.
    cold: String,
    registers: [u32; 3],
    labels: u32,
}

/// Appends one instruction.
macro_rules! emit {
    ($text:expr, $($format:tt)*) => {{
        let instruction = format!($($format)*);
        $text.current.extend(["\t", &instruction, ";\n"]);
    }};
}

/// Appends `OPCODE result, OPERANDS` for a fresh result of this width, and evaluates to the result.
macro_rules! define {
    ($text:expr, $width:expr, $opcode:literal, $($operands:tt)*) => {{
        let opcode = format!($opcode);
let operands = format!($($operands)*);
        let result = $text.register($width);
        emit!($text, "{opcode} {result}, {operands}");
        result
    }};
}

pub(super) use {define, emit};

impl Text {
    pub fn register(&mut self, width: Width) -> Register {
        self.registers[width as usize] += 1;
        Register { width, number: self.registers[width as usize] }
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    pub fn place_label(&mut self, label: Label) {
        self.current += &format!("{label}:\n");
    }

    pub fn copy(&mut self, to: Register, from: impl fmt::Display) {
        emit!(self, "mov.{} {to}, {from}", to.bits());
    }

    /// The guard that also requires `condition`.
    pub fn narrow(&mut self, guard: Guard, condition: Register) -> Guard {
        let Some(first) = guard.0 else { return Guard(Some(condition)) };
        Guard(Some(define!(self, Width::Bool, "and.pred", "{first}, {condition}")))
    }

    /// Splits the threads under `guard` into those for which `condition` holds, and the others.
    pub fn split(&mut self, guard: Guard, condition: Register) -> (Guard, Guard) {
        let inverse = define!(self, Width::Bool, "not.pred", "{condition}");
        (self.narrow(guard, condition), self.narrow(guard, inverse))
    }

    /// Sends the threads under `guard` through `detour`, which is placed behind the kernel's usual path.
    pub fn out_of_line(&mut self, guard: Guard, detour: impl FnOnce(&mut Self)) {
        let start = self.label();
        let back = self.label();
        emit!(self, "{guard}bra {start}");
        self.place_label(back);
        let hot = std::mem::take(&mut self.current);
        self.place_label(start);
        detour(self);
        emit!(self, "bra {back}");
        let detour = std::mem::replace(&mut self.current, hot);
        self.cold += &detour;
    }

    pub fn finish(self) -> String {
        let [predicates, words, doubles] = self.registers.map(|last| last + 1);
        format!(
            "\t.reg .pred %p<{predicates}>;\n\t.reg .b32 %r<{words}>;\n\t.reg .b64 %d<{doubles}>;\n\t.reg .b16 %half;\n{}{}",
            self.current, self.cold
        )
    }
}

/// Reads a field of [`Parameters`](crate::parameters::Parameters), or an element of one.
macro_rules! parameter {
    ($text:expr, $width:expr, $($field:ident).+ $(, $extra:expr)?) => {{
        let offset = std::mem::offset_of!($crate::parameters::Parameters, $($field).+) $(+ $extra)?;
        let bits = $width.bits();
        define!($text, $width, "ld.param.b{bits}", "[parameters+{offset}]")
    }};
}

pub(super) use parameter;
