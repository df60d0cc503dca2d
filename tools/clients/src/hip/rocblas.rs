//! rocBLAS's tests, which compare with a BLAS on the CPU.

use std::path::Path;

use anyhow::Result;

use crate::suite::Suite;
use crate::tally::Format;

const PROGRAM: &str = "/usr/libexec/rocm/librocblas4-tests/rocblas-test";

pub fn suites(_: &Path) -> Result<Vec<Suite>> {
    let filter = "--gtest_filter=_/axpy.*quick*f32_r*:_/dot.*quick*f32_r*:_/gemv.*quick_gemv_small_f32_r*:\
                  _/gemm.*quick_gemm_small_f32_r_NN*";
    Ok(vec![Suite::new("small", Format::GoogleTest, 758, &[PROGRAM, filter])])
}
