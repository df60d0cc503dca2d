//! The kernel's side of the mailbox.

use std::fmt::Display;
use std::mem::offset_of;

use softgpu_ir::Width::{B32, B64, Bool};

use super::text::{Register, Text, define, emit, parameter};
use crate::parameters::{Mailbox, SLOTS, Slot, Stop, state};

/// The function that [`ask_host`] calls. It is kept out of line, since it is long and seldom runs.
pub fn ask_host_function() -> String {
    let address = offset_of!(Slot, address);
    let data = offset_of!(Slot, data);
    let extra = offset_of!(Slot, extra);
    let state = offset_of!(Slot, state);
    let slot_bytes = size_of::<Slot>();
    let slots = offset_of!(Mailbox, slots);
    let last_slot = SLOTS - 1;
    // The odd factor spreads the threads of different multiprocessors over the slots.
    format!(
        "\
.func (.param .align 8 .b8 reply[16]) ask_host(
	.reg .b64 %mailbox, .reg .b64 %locks, .reg .b32 %request, .reg .b64 %address, .reg .b64 %data, .reg .b64 %extra)
{{
	.reg .pred %again;
	.reg .b32 %index, %processor, %held, %answer;
	.reg .b64 %lock, %slot, %result;
	mov.u32 %index, %tid.x;
	mov.u32 %processor, %smid;
	mad.lo.u32 %index, %processor, 37, %index;
	and.b32 %index, %index, {last_slot};
	mad.wide.u32 %lock, %index, 4, %locks;
	mad.wide.u32 %slot, %index, {slot_bytes}, %mailbox;
	add.s64 %slot, %slot, {slots};
LOCK:
	atom.acquire.gpu.global.cas.b32 %held, [%lock], 0, 1;
	setp.ne.b32 %again, %held, 0;
	@%again nanosleep.u32 2000;
	@%again bra LOCK;
	st.relaxed.sys.global.b64 [%slot+{address}], %address;
	st.relaxed.sys.global.b64 [%slot+{data}], %data;
	st.relaxed.sys.global.b64 [%slot+{extra}], %extra;
	st.release.sys.global.b32 [%slot+{state}], %request;
WAIT:
	nanosleep.u32 500;
	ld.acquire.sys.global.b32 %answer, [%slot+{state}];
	setp.eq.b32 %again, %answer, %request;
	@%again bra WAIT;
	ld.relaxed.sys.global.b64 %result, [%slot+{data}];
	st.release.gpu.global.b32 [%lock], 0;
	st.param.b32 [reply], %answer;
	st.param.b64 [reply+8], %result;
	ret;
}}
"
    )
}

/// Makes a request of the host. Returns whether the host served it, and the result as a `B64`.
pub fn ask_host(
    text: &mut Text,
    request: u32,
    address: Register,
    data: Register,
    extra: Register,
) -> [Register; 2] {
    let [data, extra] = [data, extra]
        .map(|word| if word.width == B32 { define!(text, B64, "cvt.u64.u32", "{word}") } else { word });
    let mailbox = parameter!(text, B64, mailbox);
    let locks = parameter!(text, B64, slot_locks);
    text.current += "\t{\n\t.param .align 8 .b8 reply[16];\n";
    emit!(text, "call (reply), ask_host, ({mailbox}, {locks}, {request}, {address}, {data}, {extra})");
    let answer = define!(text, B32, "ld.param.b32", "[reply]");
    let result = define!(text, B64, "ld.param.b64", "[reply+8]");
    text.current += "\t}\n";
    [define!(text, Bool, "setp.eq.b32", "{answer}, {}", state::SERVED), result]
}

/// Tells the host why, and ends everything that runs on the card.
pub fn stop(text: &mut Text, stop: Stop, offset: u32, detail: impl Display) {
    let mailbox = parameter!(text, B64, mailbox);
    let kernel = parameter!(text, B32, kernel_number);
    let report = offset_of!(Mailbox, report);
    let code = stop.code();
    emit!(text, "st.volatile.global.v4.b32 [{mailbox}+{report}], {{{code}, {kernel}, {offset}, {detail}}}");
    emit!(text, "fence.sc.sys");
    emit!(text, "trap");
}
