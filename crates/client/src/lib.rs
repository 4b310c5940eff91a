//! A native client of Beckon's server, over its local socket or a URL.
