//! Holds the bindings to the installed headers, as the C compiler sees them.

use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use hsa_sys::*;

fn assert_compiles(declarations: &str) {
    let mut compiler = Command::new("cc")
        .args(["-fsyntax-only", "-include", concat!(env!("CARGO_MANIFEST_DIR"), "/headers.h"), "-xc", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .expect("a C compiler");
    compiler.stdin.take().unwrap().write_all(declarations.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success(), "the bindings differ from the headers");
}

fn equal(expression: &str, value: impl std::fmt::Display) -> String {
    format!("_Static_assert({expression} == {value}, \"{expression}\");\n")
}

macro_rules! layouts {
    ($($name:ident { $($field:ident)* })*) => {
        [$(
            equal(concat!("sizeof(struct ", stringify!($name), ")"), size_of::<$name>()),
            $(equal(
                &format!("offsetof(struct {}, {})", stringify!($name), stringify!($field).replace("type_", "type")),
                offset_of!($name, $field),
            ),)*
        )*]
    };
}

#[test]
fn structures_match_the_headers() {
    let checks = layouts! {
        hsa_dim3_s { x y z }
        hsa_queue_s { type_ features base_address doorbell_signal size reserved1 id }
        hsa_kernel_dispatch_packet_s { header setup workgroup_size_x workgroup_size_y workgroup_size_z reserved0 grid_size_x
            grid_size_y grid_size_z private_segment_size group_segment_size kernel_object
            kernarg_address reserved2 completion_signal }
        hsa_agent_dispatch_packet_s { header type_ reserved0 return_address arg reserved2 completion_signal }
        hsa_barrier_and_packet_s { header reserved0 reserved1 dep_signal reserved2 completion_signal }
        hsa_barrier_or_packet_s { header reserved0 reserved1 dep_signal reserved2 completion_signal }
        amd_queue_s { hsa_queue caps reserved1 write_dispatch_id group_segment_aperture_base_hi private_segment_aperture_base_hi
            max_cu_id max_wave_id max_legacy_doorbell_dispatch_id_plus_1 legacy_doorbell_lock
            reserved2 read_dispatch_id read_dispatch_id_field_base_byte_offset compute_tmpring_size
            scratch_resource_descriptor scratch_backing_memory_location scratch_backing_memory_byte_size
            scratch_wave64_lane_byte_size queue_properties reserved3 queue_inactive_signal
            reserved4 }
        amd_queue_v2_s { hsa_queue caps reserved1 write_dispatch_id group_segment_aperture_base_hi private_segment_aperture_base_hi
            max_cu_id max_wave_id max_legacy_doorbell_dispatch_id_plus_1 legacy_doorbell_lock
            reserved2 read_dispatch_id read_dispatch_id_field_base_byte_offset compute_tmpring_size
            scratch_resource_descriptor scratch_backing_memory_location scratch_backing_memory_byte_size
            scratch_wave64_lane_byte_size queue_properties scratch_max_use_index queue_inactive_signal
            alt_scratch_max_use_index alt_scratch_resource_descriptor alt_scratch_backing_memory_location
            alt_scratch_dispatch_limit_x alt_scratch_dispatch_limit_y alt_scratch_dispatch_limit_z
            alt_scratch_wave64_lane_byte_size alt_compute_tmpring_size reserved5 scratch_last_used_index }
        amd_signal_s { kind event_mailbox_ptr event_id reserved1 start_ts end_ts reserved3 }
        hsa_ext_image_format_s { channel_type channel_order }
        hsa_ext_image_descriptor_s { geometry width height depth array_size format }
        hsa_ext_image_data_info_s { size alignment }
        hsa_ext_image_region_s { offset range }
        hsa_ext_sampler_descriptor_s { coordinate_mode filter_mode address_mode }
        hsa_ext_sampler_descriptor_v2_s { coordinate_mode filter_mode address_modes }
        hsa_amd_packet_header_s { header AmdFormat reserved }
        hsa_amd_barrier_value_packet_s { header reserved0 signal value mask cond reserved1 reserved2 reserved3 completion_signal }
        hsa_amd_hdp_flush_s { HDP_MEM_FLUSH_CNTL HDP_REG_FLUSH_CNTL }
        hsa_amd_profiling_dispatch_time_s { start end }
        hsa_amd_profiling_async_copy_time_s { start end }
        hsa_amd_image_descriptor_s { version deviceID data }
        hsa_pitched_ptr_s { base pitch slice }
        hsa_amd_memory_pool_link_info_s { min_latency max_latency min_bandwidth max_bandwidth atomic_support_32bit atomic_support_64bit
            coherent_support link_type numa_distance }
        hsa_amd_pointer_info_s { size type_ agentBaseAddress hostBaseAddress sizeInBytes userData agentOwner
            global_flags }
        hsa_amd_gpu_memory_fault_info_s { agent virtual_address fault_reason_mask }
        hsa_amd_gpu_memory_error_info_s { agent virtual_address error_reason_mask }
        hsa_amd_gpu_hw_exception_info_s { agent reset_type reset_cause }
        hsa_amd_event_s { event_type }
        hsa_amd_svm_attribute_pair_s { attribute value }
        hsa_amd_memory_access_desc_s { permissions agent_handle }
        hsa_ven_amd_loader_segment_descriptor_s { agent executable code_object_storage_type code_object_storage_base code_object_storage_size
            code_object_storage_offset segment_base segment_size }
    };
    assert_compiles(&checks.concat());
}

#[test]
fn constants_match_the_headers() {
    let checks: Vec<_> = include_str!("../src/types.rs")
        .split("pub const ")
        .skip(1)
        .map(|item| {
            let (name, rest) = item.split_once(':').unwrap();
            equal(name, rest.split(['=', ';']).nth(1).unwrap().trim())
        })
        .collect();
    assert!(checks.len() > 400);
    assert_compiles(&checks.concat());
}

#[test]
fn the_installed_runtime_loads_and_other_files_name_their_cause() {
    let api = Api::open().unwrap();
    // SAFETY: the call takes no arguments.
    assert_eq!(unsafe { (api.hsa_shut_down)() }, HSA_STATUS_ERROR_NOT_INITIALIZED);
    let cause = |path| Api::open_path(path).err().unwrap().to_string();
    assert!(cause("libabsent.so").contains("libabsent.so"));
    assert!(cause("libm.so.6").contains("hsa_init"));
}
