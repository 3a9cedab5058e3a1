//! The opcodes, how many operands each has, and which releases have it.

use std::ops::RangeInclusive;

use beamc_abi::Release;

use crate::Error;

macro_rules! opcodes {
    ($($name:ident = $number:literal / $arity:literal,)*) => {
        $(pub const $name: u8 = $number;)*

        /// The number of operands, or an error if no supported release has the instruction.
        #[inline]
        pub fn arity(opcode: u8) -> Result<u8, Error> {
            match opcode {
                $($number => Ok($arity),)*
                ..=HIGHEST => Err(Error::TooOld { opcode: Some(opcode) }),
                _ => Err(Error::TooNew { opcode: opcode.into() }),
            }
        }
    };
}

pub const HIGHEST: u8 = GET_RECORD_FIELD;

/// The releases that load an instruction.
#[inline]
pub fn releases(opcode: u8) -> RangeInclusive<Release> {
    match opcode {
        _ if builds_bits_in_steps(opcode) => Release::OLDEST..=Release::Otp27,
        BS_TEST_UNIT => Release::OLDEST..=Release::Otp28,
        DEBUG_LINE => Release::Otp28..=Release::NEWEST,
        BIF3.. => Release::Otp29..=Release::NEWEST,
        _ => Release::OLDEST..=Release::NEWEST,
    }
}

/// Whether it is one of the instructions that `bs_create_bin` replaced in OTP 25.
#[inline]
pub fn builds_bits_in_steps(opcode: u8) -> bool {
    matches!(
        opcode,
        BS_PUT_INTEGER..=BS_PUT_STRING
            | BS_INIT2
            | BS_ADD
            | BS_APPEND
            | BS_PRIVATE_APPEND
            | BS_INIT_BITS
            | BS_UTF8_SIZE..=BS_PUT_UTF32
    )
}

opcodes! {
    LABEL = 1 / 1,
    FUNC_INFO = 2 / 3,
    INT_CODE_END = 3 / 0,
    CALL = 4 / 2,
    CALL_LAST = 5 / 3,
    CALL_ONLY = 6 / 2,
    CALL_EXT = 7 / 2,
    CALL_EXT_LAST = 8 / 3,
    BIF0 = 9 / 2,
    BIF1 = 10 / 4,
    BIF2 = 11 / 5,
    ALLOCATE = 12 / 2,
    ALLOCATE_HEAP = 13 / 3,
    TEST_HEAP = 16 / 2,
    DEALLOCATE = 18 / 1,
    RETURN = 19 / 0,
    SEND = 20 / 0,
    REMOVE_MESSAGE = 21 / 0,
    TIMEOUT = 22 / 0,
    LOOP_REC = 23 / 2,
    LOOP_REC_END = 24 / 1,
    WAIT = 25 / 1,
    WAIT_TIMEOUT = 26 / 2,
    IS_LT = 39 / 3,
    IS_GE = 40 / 3,
    IS_EQ = 41 / 3,
    IS_NE = 42 / 3,
    IS_EQ_EXACT = 43 / 3,
    IS_NE_EXACT = 44 / 3,
    IS_INTEGER = 45 / 2,
    IS_FLOAT = 46 / 2,
    IS_NUMBER = 47 / 2,
    IS_ATOM = 48 / 2,
    IS_PID = 49 / 2,
    IS_REFERENCE = 50 / 2,
    IS_PORT = 51 / 2,
    IS_NIL = 52 / 2,
    IS_BINARY = 53 / 2,
    IS_LIST = 55 / 2,
    IS_NONEMPTY_LIST = 56 / 2,
    IS_TUPLE = 57 / 2,
    TEST_ARITY = 58 / 3,
    SELECT_VAL = 59 / 3,
    SELECT_TUPLE_ARITY = 60 / 3,
    JUMP = 61 / 1,
    CATCH = 62 / 2,
    CATCH_END = 63 / 1,
    MOVE = 64 / 2,
    GET_LIST = 65 / 3,
    GET_TUPLE_ELEMENT = 66 / 3,
    SET_TUPLE_ELEMENT = 67 / 3,
    PUT_LIST = 69 / 3,
    BADMATCH = 72 / 1,
    IF_END = 73 / 0,
    CASE_END = 74 / 1,
    CALL_FUN = 75 / 1,
    IS_FUNCTION = 77 / 2,
    CALL_EXT_ONLY = 78 / 2,
    BS_PUT_INTEGER = 89 / 5,
    BS_PUT_BINARY = 90 / 5,
    BS_PUT_FLOAT = 91 / 5,
    BS_PUT_STRING = 92 / 2,
    FMOVE = 96 / 2,
    FCONV = 97 / 2,
    FADD = 98 / 4,
    FSUB = 99 / 4,
    FMUL = 100 / 4,
    FDIV = 101 / 4,
    FNEGATE = 102 / 3,
    TRY = 104 / 2,
    TRY_END = 105 / 1,
    TRY_CASE = 106 / 1,
    TRY_CASE_END = 107 / 1,
    RAISE = 108 / 2,
    BS_INIT2 = 109 / 6,
    BS_ADD = 111 / 5,
    APPLY = 112 / 1,
    APPLY_LAST = 113 / 2,
    IS_BOOLEAN = 114 / 2,
    IS_FUNCTION2 = 115 / 3,
    BS_GET_INTEGER2 = 117 / 7,
    BS_GET_FLOAT2 = 118 / 7,
    BS_GET_BINARY2 = 119 / 7,
    BS_SKIP_BITS2 = 120 / 5,
    BS_TEST_TAIL2 = 121 / 3,
    GC_BIF1 = 124 / 5,
    GC_BIF2 = 125 / 6,
    IS_BITSTR = 129 / 2,
    BS_TEST_UNIT = 131 / 3,
    BS_MATCH_STRING = 132 / 4,
    BS_INIT_WRITABLE = 133 / 0,
    BS_APPEND = 134 / 8,
    BS_PRIVATE_APPEND = 135 / 6,
    TRIM = 136 / 2,
    BS_INIT_BITS = 137 / 6,
    BS_GET_UTF8 = 138 / 5,
    BS_SKIP_UTF8 = 139 / 4,
    BS_GET_UTF16 = 140 / 5,
    BS_SKIP_UTF16 = 141 / 4,
    BS_GET_UTF32 = 142 / 5,
    BS_SKIP_UTF32 = 143 / 4,
    BS_UTF8_SIZE = 144 / 3,
    BS_PUT_UTF8 = 145 / 3,
    BS_UTF16_SIZE = 146 / 3,
    BS_PUT_UTF16 = 147 / 3,
    BS_PUT_UTF32 = 148 / 3,
    ON_LOAD = 149 / 0,
    GC_BIF3 = 152 / 7,
    LINE = 153 / 1,
    PUT_MAP_ASSOC = 154 / 5,
    PUT_MAP_EXACT = 155 / 5,
    IS_MAP = 156 / 2,
    HAS_MAP_FIELDS = 157 / 3,
    GET_MAP_ELEMENTS = 158 / 3,
    IS_TAGGED_TUPLE = 159 / 4,
    BUILD_STACKTRACE = 160 / 0,
    RAW_RAISE = 161 / 0,
    GET_HD = 162 / 2,
    GET_TL = 163 / 2,
    PUT_TUPLE2 = 164 / 2,
    BS_GET_TAIL = 165 / 3,
    BS_START_MATCH3 = 166 / 4,
    BS_GET_POSITION = 167 / 3,
    BS_SET_POSITION = 168 / 2,
    SWAP = 169 / 2,
    BS_START_MATCH4 = 170 / 4,
    MAKE_FUN3 = 171 / 3,
    INIT_YREGS = 172 / 1,
    RECV_MARKER_BIND = 173 / 2,
    RECV_MARKER_CLEAR = 174 / 1,
    RECV_MARKER_RESERVE = 175 / 1,
    RECV_MARKER_USE = 176 / 1,
    BS_CREATE_BIN = 177 / 6,
    CALL_FUN2 = 178 / 3,
    NIF_START = 179 / 0,
    BADRECORD = 180 / 1,
    UPDATE_RECORD = 181 / 5,
    BS_MATCH = 182 / 3,
    EXECUTABLE_LINE = 183 / 2,
    DEBUG_LINE = 184 / 4,
    BIF3 = 185 / 6,
    IS_ANY_NATIVE_RECORD = 186 / 2,
    IS_NATIVE_RECORD = 187 / 4,
    GET_RECORD_ELEMENTS = 188 / 3,
    PUT_RECORD = 189 / 6,
    IS_RECORD_ACCESSIBLE = 190 / 3,
    GET_RECORD_FIELD = 191 / 5,
}
