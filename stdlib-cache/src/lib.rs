//! A content-addressed store of compiled modules.
