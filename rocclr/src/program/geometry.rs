//! The shape of a launch.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub dimensions: u8,
    /// In work-items; 1 in unused dimensions.
    pub grid: [u32; 3],
    pub group: [u32; 3],
    /// OpenCL's global offset.
    pub offset: [u64; 3],
    pub dynamic_lds: u32,
}

impl Geometry {
    pub const ONE_ITEM: Self = Self::new([1; 3], [1; 3]);

    #[inline]
    pub const fn new(grid: [u32; 3], group: [u32; 3]) -> Self {
        Self { dimensions: 3, grid, group, offset: [0; 3], dynamic_lds: 0 }
    }

    /// The whole groups along an axis, and the work-items left over.
    #[inline(always)]
    pub fn divide(&self, axis: usize) -> (u32, u32) {
        // Most axes are unused, and dividing is slow.
        match (self.grid[axis], self.group[axis]) {
            (items, 0 | 1) => (items, 0),
            (items, group) => (items / group, items % group),
        }
    }

    #[inline]
    pub fn whole_groups(&self) -> [u32; 3] {
        [self.divide(0).0, self.divide(1).0, self.divide(2).0]
    }

    #[inline]
    pub fn remainder(&self) -> [u32; 3] {
        [self.divide(0).1, self.divide(1).1, self.divide(2).1]
    }
}
