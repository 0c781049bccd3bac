//! What safe, portable Rust cannot say. All of the crate's `unsafe` is here.
#![allow(unsafe_code)]

use core::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};
use heapless::VecView;

use crate::gp::storage::{Exactly, Reading};
use crate::vector::Joined;

/// Stable Rust has no other way to reach an FPU's square root than to call C's: LLVM turns that into the instruction
/// when the argument cannot be negative.
macro_rules! square_root {
    ($name:ident($float:ty) = $routine:ident if $has_instruction:meta) => {
        /// √x for x ≥ 0, correctly rounded.
        #[inline(always)]
        pub fn $name(x: $float) -> $float {
            // SAFETY: C's routine has this signature and is defined everywhere.
            #[cfg($has_instruction)]
            unsafe extern "C" {
                safe fn $routine(x: $float) -> $float;
            }
            #[cfg(not($has_instruction))]
            use libm::$routine;
            $routine(x)
        }
    };
}

square_root!(sqrt_single(f32) = sqrtf if kriglet_fpu);
square_root!(sqrt_double(f64) = sqrt if kriglet_double_fpu);

/// Stack space that is filled in order, and never cleared first: a C library's `memset` often goes a byte at a time,
/// which takes half as long as a kernel does. Unlike a `Vec`, it keeps its length in a register.
pub struct Filling<'a, T> {
    slots: &'a mut [MaybeUninit<T>],
    filled: usize,
}

impl<'a, T> Filling<'a, T> {
    #[inline(always)]
    pub fn new(slots: &'a mut [MaybeUninit<T>]) -> Self {
        Self { slots, filled: 0 }
    }

    /// Adds what `make` makes of each item, for as long as there is room.
    #[inline(always)]
    pub fn extend<I>(&mut self, items: impl Iterator<Item = I>, mut make: impl FnMut(I) -> T) {
        for (slot, item) in self.slots.get_mut(self.filled..).unwrap_or_default().iter_mut().zip(items) {
            slot.write(make(item));
            self.filled += 1;
        }
    }

    #[inline(always)]
    pub fn restart(&mut self) {
        self.filled = 0;
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.filled < self.slots.len()
    }

    #[inline(always)]
    pub fn filled(&mut self) -> &mut [T] {
        Filling { slots: self.slots, filled: self.filled }.finish()
    }

    #[inline(always)]
    pub fn finish(self) -> &'a mut [T] {
        // SAFETY: `extend` has written each of the first `filled` slots.
        unsafe { self.slots.get_unchecked_mut(..self.filled).assume_init_mut() }
    }
}

/// A `T` for each of `CAPACITY` points, rounded up to the factor's blocks of four. Stable Rust cannot work that length
/// out from a generic one, so this is an array with three more after it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PerPoint<T, const CAPACITY: usize>([T; CAPACITY], [T; 3]);

impl<T: Copy, const CAPACITY: usize> PerPoint<T, CAPACITY> {
    const LEN: usize = CAPACITY.next_multiple_of(4);

    #[inline(always)]
    pub const fn new(value: T) -> Self {
        Self([value; CAPACITY], [value; 3])
    }

    #[inline(always)]
    #[cfg(feature = "nalgebra")]
    pub fn as_ref(&self) -> &[T] {
        // SAFETY: `repr(C)` puts the two arrays end to end, and `LEN` is at most `CAPACITY + 3`.
        unsafe { core::slice::from_raw_parts(core::ptr::from_ref(self).cast(), Self::LEN) }
    }

    #[inline(always)]
    pub fn as_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `as_ref`.
        unsafe { core::slice::from_raw_parts_mut(core::ptr::from_mut(self).cast(), Self::LEN) }
    }

    /// The same room before anything is written there, two points at a time.
    #[inline(always)]
    pub fn pairs(room: &mut MaybeUninit<Self>) -> &mut [MaybeUninit<[T; 2]>] {
        // SAFETY: as in `as_ref`, and the items may stay unwritten.
        unsafe { core::slice::from_raw_parts_mut(room.as_mut_ptr().cast(), Self::LEN / 2) }
    }
}

/// The length that a list claims. Each of heapless's own methods trusts it, which is unsound in memory that C left.
#[inline(always)]
pub const fn stated_len<T>(list: &VecView<T, u32>) -> u32 {
    // SAFETY: a list starts with its length. The assertion below stops the build if heapless ever moves it.
    unsafe { core::ptr::from_ref(list).cast::<u32>().read() }
}

const _: () = {
    let list = heapless::Vec::<f64, 4, u32>::from_array([0.0; 3]);
    assert!(stated_len(&list) == 3);
    core::mem::forget(list);
};

/// Empties a list without reading its length.
#[inline(always)]
pub fn forget_items<T: Copy>(list: &mut VecView<T, u32>) {
    // SAFETY: zero is within every capacity, and claims that no item is written.
    unsafe { list.set_len(0) }
}

macro_rules! plain_data {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        unsafe impl<$($generics)*> Zeroable for $type {}
        unsafe impl<$($generics)*> Pod for $type {}
    )*};
}

// SAFETY: every field is `Pod`, and there is no padding. A reading is `repr(C)` and holds only `T`, `Joined` is packed,
// and `Exactly` is transparent.
plain_data! {
    [T: Pod, const D: usize, const OUTPUTS: usize] Reading<T, [T; D], OUTPUTS>;
    [A: Pod, B: Pod] Joined<A, B>;
    [W: Pod] Exactly<W>;
}

/// sum + a·b/2³², rounded down. LLVM finds this instruction only some of the time.
#[cfg(kriglet_dsp)]
#[inline(always)]
pub fn add_high_down(sum: i32, a: i32, b: i32) -> i32 {
    let total;
    // SAFETY: one instruction, on registers alone.
    unsafe {
        core::arch::asm!("smmla {}, {}, {}, {}", lateout(reg) total, in(reg) a, in(reg) b, in(reg) sum, options(pure, nomem, nostack, preserves_flags))
    };
    total
}

/// The factor's forward solve for a core with an FPU and the DSP extension. It gives the same bits as the portable
/// one, which LLVM makes 40% slower for want of registers. `unit` is the float that turns a covariance into a sum in
/// a row of power 0.
#[cfg(kriglet_dsp)]
#[inline(never)]
#[rustfmt::skip]
pub fn forward(factor: &[i32], v: &mut [[i32; 4]], unit: f32) -> i32 {
    if v.is_empty() || v.len() > 1 << 12 || factor.len() < crate::factor::len(v.len()) {
        return 0;
    }
    macro_rules! over {
        ($sum:literal, $diagonal:literal) => {
            concat!("and r2, ", $diagonal, ", #31; lsl ", $sum, ", r2; smmulr ", $sum, ", ", $sum, ", ", $diagonal, "; lsl ", $sum, ", #2")
        };
    }
    let v = v.as_mut_ptr_range();
    let squares;
    // SAFETY: it reads one block of the factor for each item of `v`, and writes only those items and the registers
    // that are named. It puts r6 back.
    unsafe {
        core::arch::asm!(
            // r0 walks the factor, r1 the unsolved and r2 the solved. r3, r4, r5 and lr are the four sums.
            // r9 may be the platform's. r6 cannot be named as a clobber, so it waits in s12.
            "vmov s12, r6", "vmov s8, s9, r1, r2", "mov r2, #0", "vmov s10, s11, r2, r3",
            "2:",
            // Each covariance becomes a sum, in its row's power.
            "vmov r2, s8", "subs r12, r1, r2", "add r12, r0, r12, lsl #2", "vmov r6, s11",
            "ldrsb r3, [r12, #40]", "ldrsb r4, [r12, #41]", "ldrsb r5, [r12, #42]", "ldrsb lr, [r12, #43]",
            "vldmia r1, {{s0-s3}}",
            ".irp sum, r3, r4, r5, lr", "sub \\sum, r6, \\sum, lsl #23", ".endr",
            "vmov s4, s5, r3, r4", "vmov s6, s7, r5, lr",
            "vmul.f32 s0, s0, s4", "vmul.f32 s1, s1, s5", "vmul.f32 s2, s2, s6", "vmul.f32 s3, s3, s7",
            ".irp k, s0, s1, s2, s3", "vcvt.s32.f32 \\k, \\k", ".endr",
            "vmov r3, r4, s0, s1", "vmov r5, lr, s2, s3",
            "beq 4f",
            // A tile, column by column.
            "3:",
            ".rept 4",
            "ldr r12, [r2], #4", "ldr r8, [r0, #4]", "ldr r10, [r0, #8]", "ldr r11, [r0, #12]", "ldr r6, [r0], #16",
            "smmlar r3, r6, r12, r3", "smmlar r4, r8, r12, r4", "smmlar r5, r10, r12, r5", "smmlar lr, r11, r12, lr",
            ".endr",
            "cmp r2, r1", "bne 3b",
            // The corner.
            "4:",
            "ldmia r0!, {{r6, r8, r10-r12}}",
            over!("r3", "r6"), "smmlar r4, r8, r3, r4", "smmlar r5, r10, r3, r5", "smmlar lr, r11, r3, lr",
            over!("r4", "r12"),
            "ldmia r0!, {{r2, r6, r8, r10-r12}}",
            "smmlar r5, r2, r4, r5", "smmlar lr, r6, r4, lr",
            over!("r5", "r8"), "smmlar lr, r10, r5, lr",
            over!("lr", "r11"),
            "stmia r1!, {{r3, r4, r5, lr}}",
            "vmov r6, r2, s9, s10",
            ".irp v, r3, r4, r5, lr", "smmlar r2, \\v, \\v, r2", ".endr",
            "vmov s10, r2", "cmp r1, r6", "bne 2b",
            "vmov r6, s12",
            inout("r0") factor.as_ptr() => _, inout("r1") v.start => _, inout("r2") v.end => squares,
            inout("r3") unit.to_bits() => _,
            out("r4") _, out("r5") _, out("r8") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
            out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _, out("d5") _, out("d6") _,
            options(nostack),
        );
    }
    squares
}

/// The same for a [halved](crate::factor::halved) factor, two entries to a multiply-add. `per_unit` turns a covariance
/// into a sum.
#[cfg(kriglet_dsp)]
#[inline(never)]
#[rustfmt::skip]
pub fn forward_halved(blocks: &[i32], k: &mut [[i32; 4]], per_unit: f32) -> i32 {
    if k.is_empty() || k.len() > 1 << 12 || blocks.len() + 1 < crate::factor::halved::len(k.len()) {
        return 0;
    }
    let start = k.as_mut_ptr();
    let squares;
    // SAFETY: it reads one block for each item of `k`, and writes only the first half of `k` and the registers that
    // are named. It puts r6 back.
    unsafe {
        core::arch::asm!(
            // r0 walks the blocks and r2 the solved, which end at r1. r3, r4, r5 and lr are the four sums.
            "vmov s7, r6", "vmov s4, s5, r1, r2", "mov r2, #0", "vmov s9, r3", "vmov s6, r2",
            "2:",
            "vmov r2, s4", "rsb r12, r2, r1, lsl #1", "vldmia r12, {{s0-s3}}",
            ".irp k, s0, s1, s2, s3", "vmul.f32 \\k, \\k, s9", ".endr",
            ".irp k, s0, s1, s2, s3", "vcvt.s32.f32 \\k, \\k", ".endr",
            "cmp r2, r1", "vmov r3, r4, s0, s1", "vmov r5, lr, s2, s3", "beq 4f",
            // A tile.
            "3:",
            ".rept 2",
            "ldr r12, [r2], #4", "ldr r8, [r0, #4]", "ldr r10, [r0, #8]", "ldr r11, [r0, #12]", "ldr r6, [r0], #16",
            "smlad r3, r6, r12, r3", "smlad r4, r8, r12, r4", "smlad r5, r10, r12, r5", "smlad lr, r11, r12, lr",
            ".endr",
            "cmp r2, r1", "bne 3b",
            // The corner.
            "4:",
            "ldmia r0!, {{r2, r6, r8, r10-r12}}",
            "smmulr r3, r3, r2", "lsls r3, #9", "ldr r2, [r0], #4",
            "smlawb r4, r3, r11, r4", "smlawt r5, r3, r11, r5", "smlawb lr, r3, r12, lr",
            "smmulr r4, r4, r6", "lsls r4, #9", "smlawt r5, r4, r12, r5", "smlawb lr, r4, r2, lr",
            "smmulr r5, r5, r8", "lsls r5, #9", "smlawt lr, r5, r2, lr",
            "smmulr lr, lr, r10", "lsl lr, #9",
            "vmov r6, r2, s5, s6",
            ".irp v, r3, r4, r5, lr", "smmlar r2, \\v, \\v, r2", "add \\v, #0x8000", ".endr",
            "pkhtb r3, r4, r3, asr #16", "pkhtb r4, lr, r5, asr #16", "stmia r1!, {{r3, r4}}",
            "vmov s6, r2", "cmp r1, r6", "bne 2b",
            "vmov r6, s7",
            inout("r0") blocks.as_ptr() => _, inout("r1") start => _,
            inout("r2") start.cast::<[i32; 2]>().wrapping_add(k.len()) => squares, inout("r3") per_unit.to_bits() => _,
            out("r4") _, out("r5") _, out("r8") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
            out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _,
            options(nostack),
        );
    }
    squares
}
