//! Writes a [`Section`] twice: for the thread's first lane, and then for its second.

use softgpu_ir::Space;

use super::function::Emitter;
use super::place::Direction;
use super::text::{Label, emit};
use crate::divergence::Section;

impl Emitter<'_> {
    /// `enter` writes the edge that leads into it, or the branch that may.
    pub fn section(&mut self, section: &Section, labels: &[Label], enter: impl Fn(&mut Self, &[Label])) {
        let function = self.function;
        let mut values = section.blocks.iter().flat_map(|&block| &function[block].body);
        if values
            .any(|&value| function[value].op.access().is_some_and(|access| access.space == Space::Global))
        {
            self.order_global(Direction::Load);
        }
        let mut own_labels = labels.to_vec();
        for half in 0..self.halves {
            for block in section.blocks.iter().chain([&section.join]) {
                own_labels[block.index()] = self.text.label();
            }
            self.section_half = Some(half);
            enter(self, &own_labels);
            for &block in &section.blocks {
                self.block(block, &mut own_labels);
            }
            self.text.place_label(own_labels[section.join.index()]);
        }
        self.section_half = None;
        emit!(self.text, "bra {}", labels[section.join.index()]);
    }
}
