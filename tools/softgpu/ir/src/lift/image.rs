//! Images and samplers. Images are stored as rows, and have one sample.
//!
//! Only a *packed* image has several mip levels. The HSA library's `image_views.rs` describes those.

use softgpu_isa::{AtomicOp, Dimension, EXEC, Generation, Image, ImageOp, Kind};

use super::format::Format;
use super::math::log2;
use super::memory::{Place, Transfer, access, word_count};
use super::{Lifted, Lifter, NO_PARTIAL_RESIDENCY};
use crate::build::Val;
use crate::*;

/// A descriptor's type is this plus the number that instructions have for its dimension.
const TYPE_1D: u64 = 8;
/// Descriptor types from this one on keep a depth or a layer count where the others keep a pitch.
const TYPE_3D: u64 = 10;
/// Those from this one on have layers.
const TYPE_CUBE: u64 = 11;
const TYPE_1D_ARRAY: u64 = 12;
/// The swizzle mode of a packed image.
const PACKED: u64 = 12;
const MOST_LEVELS: u64 = 15;
/// Samplers place coordinates and levels to this many bits after the point.
const SUBTEXEL_BITS: u64 = 8;

/// One mip level of an image.
#[derive(Clone)]
struct Surface<'b> {
    base: Val<'b>,
    format: Format<'b>,
    /// The third is the depth or the number of layers.
    size: [Val<'b>; 3],
    row_bytes: Val<'b>,
    /// Of a slice or a layer, with its padding.
    rows: Val<'b>,
    first_layer: Val<'b>,
    levels: Levels<'b>,
}

/// What it takes to find the later levels.
#[derive(Clone, Copy)]
struct Levels<'b> {
    is_packed: Val<'b>,
    last: Val<'b>,
    is_1d: Val<'b>,
    is_3d: Val<'b>,
    /// Of the whole image, and 1 if it has none.
    layers: Val<'b>,
}

impl<'b> Surface<'b> {
    fn address(&self, [x, y, z]: [Val<'b>; 3]) -> Val<'b> {
        let row = ((z + self.first_layer) * self.rows + y).extend(false) * self.row_bytes.extend(false);
        self.base + row + (x * self.format.bytes()).extend(false)
    }

    /// With the padding that its size calls for, if it is packed.
    fn padded(self) -> Self {
        let Levels { is_packed, is_1d, .. } = self.levels;
        let [width, height, _] = self.size;
        let row_bytes = (((width + 3) & !3) * self.format.bytes() + 63) & !63;
        let rows = height.unless(is_packed & !is_1d, (height + 3) & !3);
        Self { row_bytes: self.row_bytes.unless(is_packed, row_bytes), rows, ..self }
    }

    /// A later level's size, at the first level's address.
    fn halved(&self, times: Val<'b>) -> Self {
        let [width, height, depth] = self.size.map(|side| side.binary(Binary::LShr, times).umax(1));
        Self { size: [width, height, self.size[2].unless(self.levels.is_3d, depth)], ..self.clone() }.padded()
    }

    fn at_level(&self, level: Val<'b>) -> Self {
        let mut base = self.base;
        for earlier in 0..MOST_LEVELS - 1 {
            let earlier = level.like(earlier);
            let Self { size, row_bytes, rows, .. } = self.halved(earlier);
            let slices = self.levels.layers.unless(self.levels.is_3d, size[2]);
            let bytes = (rows * slices).extend(false) * row_bytes.extend(false);
            base = base + earlier.ult(level).select(bytes, 0);
        }
        Self { base, ..self.halved(level) }
    }

    fn holds(&self, position: [Val<'b>; 3]) -> Val<'b> {
        position[0].ult(self.size[0]) & position[1].ult(self.size[1]) & position[2].ult(self.size[2])
    }
}

/// How many coordinates are filtered, and whether a layer follows them.
#[derive(Clone, Copy)]
struct Shape {
    axes: usize,
    layered: bool,
}

/// Applies a sampler's addressing mode to a texel's index. Border texels stay out of range.
fn wrap<'b>(index: Val<'b>, size: Val<'b>, mode: Val<'b>) -> Val<'b> {
    let modulo = |period: Val<'b>| {
        let turns = index.convert(Convert::I32ToF32).fadd(0.5).fdiv(period.convert(Convert::I32ToF32));
        index - turns.unary(Unary::FFloor).convert(Convert::F32ToI32) * period
    };
    let doubled = modulo(size << 1);
    let repeated = mode.bit(0).select(doubled.umin((size << 1) - 1 - doubled), modulo(size));
    let mirrored_once = mode.bit(0).select(index.smax(!index), index);
    mode.ult(2).select(repeated, mode.bit(2).select(mirrored_once, mirrored_once.smax(0).smin(size - 1)))
}

/// The two texels that a coordinate lies between, and the second one's weight.
struct Span<'b> {
    ends: [Val<'b>; 2],
    weight: Val<'b>,
}

impl<'b> Lifter<'b> {
    fn surface(&self, first: u8) -> Surface<'b> {
        let word = |step| self.sgpr(first + step, Width::B32);
        let generation = self.family.generation;
        let code = match generation {
            Generation::Gfx9 => (word(1).bits(20, 6) << 4) | word(1).bits(26, 4),
            Generation::Gfx10 => word(1).bits(20, 9),
            Generation::Gfx11 => word(1).bits(20, 8),
            Generation::Gfx12 => word(1).bits(17, 8),
        };
        let format = self.format(code, word(3));
        let side_bits = if generation == Generation::Gfx12 { 16 } else { 14 };
        let kind = word(3) >> 28;
        let is_flat = kind.ult(TYPE_3D);
        let is_layered = !kind.ult(TYPE_CUBE);
        let is_tiled = word(3).bits(20, 5).differs(0);
        let is_packed = word(3).bits(20, 5).equals(PACKED);
        let (first_layer, last_level) = match generation {
            Generation::Gfx9 => (word(5).bits(0, 13), word(3).bits(16, 4)),
            Generation::Gfx12 => (word(4).bits(16, 14), word(3).bits(15, 5)),
            _ => (word(4).bits(16, 13), word(3).bits(16, 4)),
        };
        let first_layer = is_layered.select(first_layer, 0);
        // The pitch is in texels, and less than the width where the descriptor has none.
        let (width, depth, pitch) = if generation == Generation::Gfx9 {
            (word(2).bits(0, 14) + 1, word(4).bits(0, 13) + 1, (word(4).bits(13, 16) + 1).unless(is_tiled, 0))
        } else {
            let last = word(4).bits(0, side_bits) + 1;
            (((word(1) >> 30) | (word(2).bits(0, side_bits - 2) << 2)) + 1, last, is_flat.select(last, 0))
        };
        // A tiled image is kept as rows too. They have no padding, since its tiles may leave no room for any.
        let row = width * format.bytes();
        let alignment = u64::from(generation.row_alignment());
        let aligned = is_tiled.select(row, (row + (alignment - 1)) & !(alignment - 1));
        let height = word(2).bits(14, side_bits) + 1;
        let surface = Surface {
            base: (word(0).pack(word(1) & 0xff) << 8) + is_packed.select(word(6), 0).extend(false),
            size: [width, height, depth.unless(is_flat, 1) - first_layer],
            row_bytes: aligned.unless(width.ule(pitch), pitch * format.bytes()),
            rows: height,
            first_layer,
            format,
            levels: Levels {
                is_packed,
                last: is_packed.select(last_level, 0),
                is_1d: kind.equals(TYPE_1D) | kind.equals(TYPE_1D_ARRAY),
                is_3d: kind.equals(TYPE_3D),
                layers: is_layered.select(word(7), 1),
            },
        };
        surface.padded()
    }

    /// Coordinate `index` of those that follow `skipped` other address words.
    fn coordinate(&self, fields: &Image, skipped: usize, index: usize, narrow: Kind) -> Val<'b> {
        let at = skipped + if fields.a16 { index / 2 } else { index };
        let word = self.vgpr_word(fields.address[at.min(fields.address.len() - 1)], 0);
        if fields.a16 { self.number(word, narrow, index % 2 == 1, false, false) } else { word }
    }

    fn texel_position(&self, fields: &Image, shape: Shape) -> [Val<'b>; 3] {
        let coordinate = |index| self.coordinate(fields, 0, index, Kind::Unsigned(16));
        [0, 1, 2].map(|axis| match axis {
            _ if axis < shape.axes => coordinate(axis),
            2 if shape.layered => coordinate(shape.axes),
            _ => self.ir.word(0),
        })
    }

    pub(super) fn image(&mut self, op: ImageOp, kind: Kind, fields: &Image) -> Lifted {
        // Each dimension, with another type of descriptor that it serves. An instruction that has no layer gets an
        // array's first, a cube's faces are layers, and AMD's copy kernels take every image for an array.
        let candidates: &[(u8, u8)] = match fields.dimension {
            Dimension::Named(dimension) => return self.image_of_dimension(op, kind, fields, dimension),
            Dimension::InDescriptor { layered: false } => &[(0, 4), (1, 5), (2, 2)],
            Dimension::InDescriptor { layered: true } => &[(0, 0), (1, 1), (2, 2), (4, 4), (5, 3)],
        };
        // The instruction runs once for each, with no lane active unless the descriptor agrees.
        let exec = self.exec();
        let described = (self.sgpr(fields.resource + 3, Width::B32) >> 28) - TYPE_1D;
        for &(dimension, other) in candidates {
            let agrees = described.equals(u64::from(dimension)) | described.equals(u64::from(other));
            self.set_sgpr(EXEC, (exec & agrees).ballot());
            self.image_of_dimension(op, kind, fields, dimension)?;
        }
        self.set_sgpr(EXEC, exec.ballot());
        Ok(())
    }

    fn image_of_dimension(&mut self, op: ImageOp, kind: Kind, fields: &Image, dimension: u8) -> Lifted {
        let shape = match dimension {
            _ if fields.tfe => return Err(NO_PARTIAL_RESIDENCY),
            dimension @ 0..=2 => Shape { axes: usize::from(dimension) + 1, layered: false },
            dimension @ 4..=5 => Shape { axes: usize::from(dimension) - 3, layered: true },
            3 if matches!(
                op,
                ImageOp::Load | ImageOp::LoadAtLevel | ImageOp::Store | ImageOp::StoreAtLevel
            ) =>
            {
                Shape { axes: 2, layered: true }
            }
            _ => return Err("cube maps cannot be sampled, and there are no multisampled images"),
        };
        let mut surface = self.surface(fields.resource);
        let mut lanes = self.exec();
        let halves = fields.d16.then_some(0);
        let level_index = shape.axes + usize::from(shape.layered);
        if matches!(op, ImageOp::LoadAtLevel | ImageOp::StoreAtLevel) {
            let level = self.coordinate(fields, 0, level_index, Kind::Unsigned(16));
            lanes = lanes & level.ule(surface.levels.last);
            surface = surface.at_level(level);
        }
        let position = self.texel_position(fields, shape);
        let address = surface.address(position);
        let lanes = lanes & surface.holds(position);
        let colours = match op {
            ImageOp::Load | ImageOp::LoadAtLevel => self.read_texel(&surface.format, address, lanes),
            ImageOp::Store | ImageOp::StoreAtLevel => {
                let colours = self.colours(&surface.format, fields.data, halves, fields.channels);
                self.write_texel(&surface.format, address, lanes, colours);
                return Ok(());
            }
            ImageOp::Size => {
                let [width, height, depth] = surface.size;
                [
                    width,
                    if shape.axes == 1 && shape.layered { depth } else { height },
                    depth,
                    surface.levels.last + 1,
                ]
            }
            ImageOp::Sample => self.sample(&surface, fields, shape, 0, self.exec()),
            ImageOp::SampleBiased => self.sample(&surface, fields, shape, 1, self.exec()),
            ImageOp::SampleAtLevel => self.sample_levels(
                &surface,
                fields,
                shape,
                0,
                self.coordinate(fields, 0, level_index, Kind::F16),
            ),
            ImageOp::SampleWithDerivatives => {
                let detail = self.level_of_detail(&surface, fields, shape);
                self.sample_levels(&surface, fields, shape, 2 * shape.axes, detail)
            }
            ImageOp::Gather => {
                let [x, y, z] =
                    self.spans(&surface, fields, shape, 0, self.ir.truth(true)).map(|span| span.ends);
                let colour = (fields.channels.trailing_zeros() & 3) as usize;
                let corners = [(0, 1), (1, 1), (1, 0), (0, 0)]
                    .map(|(i, j)| self.texel(&surface, [x[i], y[j], z[0]], self.exec())[colour]);
                self.set_colours(&surface.format, fields.data, halves, &corners);
                return Ok(());
            }
            ImageOp::Atomic(op) => {
                self.texel_atomic(op, kind, fields, access(Space::Global, address, lanes, true));
                return Ok(());
            }
        };
        let wanted: Vec<_> = (0..4)
            .filter(|colour| fields.channels >> colour & 1 != 0)
            .map(|colour| colours[colour])
            .collect();
        self.set_colours(&surface.format, fields.data, halves, &wanted);
        Ok(())
    }

    /// `kind` is the type of an atomic on one word.
    fn texel_atomic(&mut self, op: AtomicOp, kind: Kind, fields: &Image, access: Access) {
        let words = fields.channels.count_ones() / if op == AtomicOp::CompareSwap { 2 } else { 1 };
        let kind = match kind {
            _ if words != 2 || matches!(op, AtomicOp::AddPair(_)) => kind,
            Kind::Signed(_) => Kind::Signed(64),
            Kind::Float(_) => Kind::F64,
            _ => Kind::B64,
        };
        let place = Place { access, words: 0..word_count(kind) };
        self.atomic(op, kind, &[place], &Transfer::in_place(fields.data, fields.caching.returns));
    }

    fn texel(&self, surface: &Surface<'b>, position: [Val<'b>; 3], lanes: Val<'b>) -> [Val<'b>; 4] {
        self.read_texel(&surface.format, surface.address(position), lanes & surface.holds(position))
    }

    fn spans(
        &self,
        surface: &Surface<'b>,
        fields: &Image,
        shape: Shape,
        skipped: usize,
        linear: Val<'b>,
    ) -> [Span<'b>; 3] {
        let controls = self.sgpr(fields.sampler, Width::B32);
        let in_texels = controls.bit(15) | self.ir.truth(fields.unnormalized);
        let nearest_integer = |x: Val<'b>| x.unary(Unary::FRoundEven).convert(Convert::F32ToI32);
        [0, 1, 2].map(|axis| {
            let size = surface.size[axis];
            let zero = self.ir.word(0);
            let coordinate = self.coordinate(fields, skipped, axis.min(shape.axes), Kind::F16);
            if axis >= shape.axes {
                let layer = if axis == 2 && shape.layered {
                    nearest_integer(coordinate).smax(0).smin(size - 1)
                } else {
                    zero
                };
                return Span { ends: [layer; 2], weight: zero };
            }
            let steps = f64::from(1 << SUBTEXEL_BITS);
            let scale = size.convert(Convert::I32ToF32).unless(in_texels, 1.0).fmul(steps);
            let fixed = nearest_integer(coordinate.fmul(scale)).clamp(-1 << 30, 1 << 30)
                - linear.select(zero.like(1 << (SUBTEXEL_BITS - 1)), 0);
            let ends = [0, 1]
                .map(|step| wrap(fixed.ashr(SUBTEXEL_BITS) + step, size, controls.bits(3 * axis as u32, 3)));
            Span {
                ends,
                weight: fixed.bits(0, SUBTEXEL_BITS as u32).convert(Convert::I32ToF32).fmul(steps.recip()),
            }
        })
    }

    fn sample(
        &self,
        surface: &Surface<'b>,
        fields: &Image,
        shape: Shape,
        skipped: usize,
        lanes: Val<'b>,
    ) -> [Val<'b>; 4] {
        let linear = self.sgpr(fields.sampler + 2, Width::B32).bit(20);
        let spans = self.spans(surface, fields, shape, skipped, linear);
        let corner = |corner: usize| {
            let position = [0, 1, 2].map(|axis| spans[axis].ends[corner >> axis & 1]);
            self.texel(surface, position, if corner == 0 { lanes } else { lanes & linear })
        };
        let mut texels: Vec<_> = (0..1 << shape.axes).map(corner).collect();
        for &Span { weight, .. } in &spans[..shape.axes] {
            let blends = linear & weight.differs(0);
            texels = texels.chunks(2).map(|pair| blend(pair[0], pair[1], weight, blends)).collect();
        }
        texels[0]
    }

    /// The level at which the longer of the two derivatives is one texel.
    fn level_of_detail(&self, surface: &Surface<'b>, fields: &Image, shape: Shape) -> Val<'b> {
        let [across, down] = [0, shape.axes].map(|first| {
            (0..shape.axes).fold(self.ir.word(0), |sum, axis| {
                let derivative =
                    self.vgpr_word(fields.address[(first + axis).min(fields.address.len() - 1)], 0);
                let texels = derivative.fmul(surface.size[axis].convert(Convert::I32ToF32));
                texels.fma(texels, sum)
            })
        });
        log2(across.fmax(down)).fmul(0.5)
    }

    /// Samples the level that the sampler picks for a level of detail, or blends the two around it.
    fn sample_levels(
        &self,
        surface: &Surface<'b>,
        fields: &Image,
        shape: Shape,
        skipped: usize,
        detail: Val<'b>,
    ) -> [Val<'b>; 4] {
        let clamps = self.sgpr(fields.sampler + 1, Width::B32);
        let filters = self.sgpr(fields.sampler + 2, Width::B32);
        let clamp_bits = if self.family.generation == Generation::Gfx12 { 13 } else { 12 };
        let steps = f64::from(1 << SUBTEXEL_BITS);
        let wanted =
            detail.fmax(-32.0).fmin(32.0).fmul(steps).unary(Unary::FRoundEven).convert(Convert::F32ToI32);
        let clamped = (wanted + filters.field(0, 14, true))
            .smax(clamps.bits(0, clamp_bits))
            .smin(clamps.bits(clamp_bits, clamp_bits))
            .smin(surface.levels.last << SUBTEXEL_BITS);
        let linear = filters.bit(27);
        let nearest = filters.bit(26).select(clamped + (1 << (SUBTEXEL_BITS - 1)), 0);
        let fixed = linear.select(clamped, nearest);
        let level = fixed >> SUBTEXEL_BITS;
        let weight = fixed.bits(0, SUBTEXEL_BITS as u32).convert(Convert::I32ToF32).fmul(steps.recip());
        let blends = linear & weight.differs(0);
        let near = self.sample(&surface.at_level(level), fields, shape, skipped, self.exec());
        let far = self.sample(&surface.at_level(level + 1), fields, shape, skipped, self.exec() & blends);
        blend(near, far, weight, blends)
    }
}

/// `near` alone unless it `blends`, so that integers and infinities pass unchanged.
fn blend<'b>(near: [Val<'b>; 4], far: [Val<'b>; 4], weight: Val<'b>, blends: Val<'b>) -> [Val<'b>; 4] {
    let rest = weight.like(1.0).fsub(weight);
    [0, 1, 2, 3].map(|colour| near[colour].unless(blends, far[colour].fma(weight, near[colour].fmul(rest))))
}
