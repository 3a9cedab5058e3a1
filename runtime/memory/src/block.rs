//! Runs of bytes that are held in registers.

/// The widest register that every processor of the target has.
#[cfg(target_arch = "x86_64")]
pub type Vector = std::arch::x86_64::__m128i;
#[cfg(target_arch = "aarch64")]
pub type Vector = std::arch::aarch64::uint8x16_t;
#[cfg(target_arch = "arm")]
pub type Vector = u64;

/// An array would be moved with `memcpy`, so larger blocks are pairs of smaller ones.
pub type Two<B> = (B, B);
pub type Four<B> = Two<Two<B>>;

pub trait Block: Copy {
    const SIZE: usize = size_of::<Self>();

    /// # Safety
    /// `SIZE` bytes at `from` are readable. They need not be aligned.
    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: as the caller promises, and any bytes are a block.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    /// # Safety
    /// `SIZE` bytes at `to` are writable. They need not be aligned.
    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: as the caller promises.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    #[inline(always)]
    fn splat(byte: u8) -> Self {
        // SAFETY: no register is wider than the array.
        unsafe { Self::load([byte; 32].as_ptr()) }
    }
}

impl Block for u8 {}
impl Block for u16 {}
impl Block for u32 {}
impl Block for u64 {}
#[cfg(not(target_arch = "arm"))]
impl Block for Vector {}
#[cfg(target_arch = "x86_64")]
impl Block for std::arch::x86_64::__m256i {}

impl<B: Block> Block for Two<B> {
    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the halves make up the bytes that the caller vouches for.
        unsafe { (B::load(from), B::load(from.add(B::SIZE))) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: the halves make up the bytes that the caller vouches for.
        unsafe {
            self.0.store(to);
            self.1.store(to.add(B::SIZE));
        }
    }

    #[inline(always)]
    fn splat(byte: u8) -> Self {
        (B::splat(byte), B::splat(byte))
    }
}
