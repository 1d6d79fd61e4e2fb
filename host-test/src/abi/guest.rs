//! What a hostcall can reach: the module's memory, and the proxy's state.

use wasmtime::{Caller, Memory, StoreLimits, TypedFunc};

use crate::proxy::VmState;

/// What wasmtime keeps for one instance of a module.
pub(crate) struct GuestState {
    pub vm: VmState,
    pub exports: Option<(Memory, TypedFunc<u32, u32>)>,
    pub limits: StoreLimits,
    pub hostcalls: u32,
    /// Reused for each header map that is encoded, so that hostcalls add little to a benchmark.
    pub scratch: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(super) enum Status {
    NotFound = 1,
    BadArgument = 2,
    InvalidMemoryAccess = 6,
    Empty = 7,
    /// Also WASI's `EBADF`.
    CasMismatch = 8,
    BrokenConnection = 11,
    Unimplemented = 12,
    WasiInvalid = 28,
    WasiUnsupported = 58,
}

pub(super) enum Fault {
    Status(Status),
    /// The module's allocator trapped.
    Trap(wasmtime::Error),
}

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        Self::Status(status)
    }
}

pub(super) type Outcome<T = ()> = Result<T, Fault>;

pub(super) struct GuestMemory<'a>(&'a mut [u8]);

impl GuestMemory<'_> {
    pub fn read(&self, at: u32, size: u32) -> Outcome<&[u8]> {
        Ok(self.0.get(at as usize..at as usize + size as usize).ok_or(Status::InvalidMemoryAccess)?)
    }

    pub fn text(&self, at: u32, size: u32) -> Outcome<String> {
        Ok(String::from_utf8_lossy(self.read(at, size)?).into_owned())
    }

    pub fn slice_mut(&mut self, at: u32, size: usize) -> Outcome<&mut [u8]> {
        Ok(self.0.get_mut(at as usize..at as usize + size).ok_or(Status::InvalidMemoryAccess)?)
    }

    pub fn write(&mut self, at: u32, bytes: &[u8]) -> Outcome {
        self.slice_mut(at, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    pub fn write_u32(&mut self, at: u32, value: u32) -> Outcome {
        self.write(at, &value.to_le_bytes())
    }
}

pub(super) struct Guest<'a>(pub Caller<'a, GuestState>);

impl Guest<'_> {
    pub fn state(&mut self) -> &mut VmState {
        &mut self.0.data_mut().vm
    }

    pub fn parts(&mut self) -> Outcome<(GuestMemory<'_>, &mut VmState)> {
        let memory = self.0.data().exports.as_ref().ok_or(Status::InvalidMemoryAccess)?.0;
        let (bytes, state) = memory.data_and_store_mut(&mut self.0);
        Ok((GuestMemory(bytes), &mut state.vm))
    }

    /// Copies the selected bytes into memory that the module allocates, and tells it where.
    pub fn give(&mut self, out: u32, out_size: u32, select: impl Fn(&VmState) -> Outcome<&[u8]>) -> Outcome {
        let size = select(self.state())?.len();
        let at = self.reserve(out, out_size, size as u32)?;
        let (mut memory, state) = self.parts()?;
        memory.write(at, select(state)?)
    }

    /// [`Self::give`], for bytes that had to be put together.
    pub fn give_bytes(&mut self, out: u32, out_size: u32, bytes: &[u8]) -> Outcome {
        let at = self.reserve(out, out_size, bytes.len() as u32)?;
        self.parts()?.0.write(at, bytes)
    }

    fn reserve(&mut self, out: u32, out_size: u32, size: u32) -> Outcome<u32> {
        let at = if size == 0 { 0 } else { self.allocate(size)? };
        let (mut memory, _) = self.parts()?;
        memory.write_u32(out, at)?;
        memory.write_u32(out_size, size)?;
        Ok(at)
    }

    fn allocate(&mut self, size: u32) -> Outcome<u32> {
        let (memory, allocator) = self.0.data_mut().exports.take().ok_or(Status::InvalidMemoryAccess)?;
        let at = allocator.call(&mut self.0, size);
        self.0.data_mut().exports = Some((memory, allocator));
        Ok(Some(at.map_err(Fault::Trap)?).filter(|&at| at != 0).ok_or(Status::InvalidMemoryAccess)?)
    }
}
