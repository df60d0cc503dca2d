//! The MessagePack notes that describe each kernel.

use serde::{Deserialize, Deserializer, de};

use crate::error::Blame;
use crate::{Error, Result, limits};

const METADATA: &str = "kernel metadata";

/// All of a code object's metadata notes together.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    pub kernels: Vec<Kernel>,
    /// Formats for buffered printf: `id:count:size...:format` in OpenCL, `0:0:hash,format` in HIP.
    #[serde(rename = "amdhsa.printf", default)]
    pub printf: Vec<String>,
    #[serde(rename = "amdhsa.target")]
    pub target: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Kernel {
    #[serde(rename = ".name")]
    pub name: String,
    /// The descriptor's symbol, by which the HSA loader knows the kernel: usually the name and `.kd`.
    #[serde(rename = ".symbol")]
    pub symbol: String,
    #[serde(rename = ".kind", default)]
    pub kind: KernelKind,
    /// The explicit arguments in order, then the hidden ones.
    #[serde(rename = ".args", default)]
    pub args: Vec<Argument>,
    /// Covers every argument, even where hand-written metadata states less.
    #[serde(rename = ".kernarg_segment_size")]
    pub kernarg_segment_size: u32,
    /// A power of two.
    #[serde(rename = ".kernarg_segment_align")]
    pub kernarg_segment_align: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    pub group_segment_fixed_size: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    pub private_segment_fixed_size: u32,
    #[serde(rename = ".uses_dynamic_stack", default, deserialize_with = "flag")]
    pub uses_dynamic_stack: bool,
    #[serde(rename = ".wavefront_size")]
    pub wavefront_size: u32,
    #[serde(rename = ".sgpr_count")]
    pub sgpr_count: u32,
    #[serde(rename = ".vgpr_count")]
    pub vgpr_count: u32,
    #[serde(rename = ".agpr_count", default)]
    pub agpr_count: u32,
    #[serde(rename = ".sgpr_spill_count", default)]
    pub sgpr_spill_count: u32,
    #[serde(rename = ".vgpr_spill_count", default)]
    pub vgpr_spill_count: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_flat_workgroup_size: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    pub reqd_workgroup_size: Option<[u32; 3]>,
    #[serde(rename = ".workgroup_size_hint")]
    pub workgroup_size_hint: Option<[u32; 3]>,
    /// The code assumes that the grid is made of whole groups.
    #[serde(rename = ".uniform_work_group_size", default, deserialize_with = "flag")]
    pub uniform_work_group_size: bool,
    #[serde(rename = ".workgroup_processor_mode", default, deserialize_with = "flag")]
    pub workgroup_processor_mode: bool,
    #[serde(rename = ".language")]
    pub language: Option<String>,
    #[serde(rename = ".language_version")]
    pub language_version: Option<[u32; 2]>,
    #[serde(rename = ".vec_type_hint")]
    pub vec_type_hint: Option<String>,
    #[serde(rename = ".device_enqueue_symbol")]
    pub device_enqueue_symbol: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelKind {
    #[default]
    Normal,
    /// Runs global constructors: launch it once after loading.
    Init,
    /// Runs global destructors: launch it once before unloading.
    Fini,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Argument {
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub size: u32,
    #[serde(rename = ".value_kind")]
    pub value_kind: ValueKind,
    #[serde(rename = ".name")]
    pub name: Option<String>,
    #[serde(rename = ".type_name")]
    pub type_name: Option<String>,
    /// For a [`ValueKind::DynamicSharedPointer`]: a power of two.
    #[serde(rename = ".pointee_align")]
    pub pointee_align: Option<u32>,
    #[serde(rename = ".address_space")]
    pub address_space: Option<AddressSpace>,
    /// As declared.
    #[serde(rename = ".access")]
    pub access: Option<Access>,
    /// As the compiler proved.
    #[serde(rename = ".actual_access")]
    pub actual_access: Option<Access>,
    #[serde(rename = ".is_const", default, deserialize_with = "flag")]
    pub is_const: bool,
    #[serde(rename = ".is_restrict", default, deserialize_with = "flag")]
    pub is_restrict: bool,
    #[serde(rename = ".is_volatile", default, deserialize_with = "flag")]
    pub is_volatile: bool,
    #[serde(rename = ".is_pipe", default, deserialize_with = "flag")]
    pub is_pipe: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueKind {
    #[default]
    ByValue,
    GlobalBuffer,
    /// An OpenCL `local` pointer: an offset into the group segment.
    DynamicSharedPointer,
    Sampler,
    Image,
    Pipe,
    Queue,
    HiddenNone,
    HiddenBlockCountX,
    HiddenBlockCountY,
    HiddenBlockCountZ,
    HiddenGroupSizeX,
    HiddenGroupSizeY,
    HiddenGroupSizeZ,
    HiddenRemainderX,
    HiddenRemainderY,
    HiddenRemainderZ,
    HiddenGlobalOffsetX,
    HiddenGlobalOffsetY,
    HiddenGlobalOffsetZ,
    HiddenGridDims,
    HiddenPrintfBuffer,
    HiddenHostcallBuffer,
    HiddenMultigridSyncArg,
    HiddenHeapV1,
    HiddenDefaultQueue,
    HiddenCompletionAction,
    HiddenDynamicLdsSize,
    HiddenPrivateBase,
    HiddenSharedBase,
    HiddenQueuePtr,
    /// From a newer compiler. It counts as hidden, since only that list has ever grown.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressSpace {
    Private,
    Global,
    Constant,
    Local,
    Generic,
    Region,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

impl ValueKind {
    /// The runtime supplies the value, not the caller.
    pub fn is_hidden(self) -> bool {
        self >= Self::HiddenNone
    }
}

impl Metadata {
    pub(crate) fn add_note(&mut self, note: &[u8]) -> Result<()> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(note);
        // Real notes nest five deep; the bound keeps a damaged one from using up a small stack.
        reader.set_max_depth(32);
        let mut note = Self::deserialize(&mut reader).blame(METADATA)?;
        note.kernels.iter_mut().try_for_each(Kernel::settle_layout)?;
        self.kernels.append(&mut note.kernels);
        self.printf.append(&mut note.printf);
        self.target = self.target.take().or(note.target);
        Ok(())
    }
}

impl Kernel {
    pub fn explicit_args(&self) -> impl Iterator<Item = &Argument> {
        self.args.iter().filter(|argument| !argument.value_kind.is_hidden())
    }

    /// Makes the sizes and alignments safe to lay arguments out by.
    fn settle_layout(&mut self) -> Result<()> {
        let ends = self.args.iter().map(|argument| u64::from(argument.offset) + u64::from(argument.size));
        let size = ends.fold(self.kernarg_segment_size.into(), u64::max);
        self.kernarg_segment_size =
            limits::within("the size of a kernel's arguments", size, limits::KERNARG_BYTES)? as u32;
        self.kernarg_segment_align = self.kernarg_segment_align.max(1);
        let pointees = self.args.iter().filter_map(|argument| argument.pointee_align);
        for alignment in pointees.chain([self.kernarg_segment_align]) {
            if !alignment.is_power_of_two() || u64::from(alignment) > limits::KERNARG_BYTES {
                return Err(Error::damaged(
                    METADATA,
                    format!("{} has an alignment of {alignment}", self.name),
                ));
            }
        }
        Ok(())
    }
}

/// LLVM writes some flags as booleans and some as integers, and has changed which.
fn flag<'de, D: Deserializer<'de>>(reader: D) -> std::result::Result<bool, D::Error> {
    struct Flag;
    impl de::Visitor<'_> for Flag {
        type Value = bool;

        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("a boolean or an integer")
        }

        fn visit_bool<E>(self, value: bool) -> std::result::Result<bool, E> {
            Ok(value)
        }

        fn visit_u64<E>(self, value: u64) -> std::result::Result<bool, E> {
            Ok(value != 0)
        }
    }
    reader.deserialize_any(Flag)
}
