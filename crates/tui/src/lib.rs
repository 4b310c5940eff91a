//! Beckon's full-screen terminal client.
