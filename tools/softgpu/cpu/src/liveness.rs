//! What the interpreter's and the direct compiler's frames both need to know of a value's life.

/// What is live at the head of a loop stays so to the loop's end. `loops` are the positions of those, in order.
pub fn last_use_in_loops(loops: &[(u32, u32)], definition: u32, mut last: u32) -> u32 {
    for &(head, end) in &loops[loops.partition_point(|&(head, _)| head <= definition)..] {
        if head > last {
            break;
        }
        last = end.max(last);
    }
    last
}
