//! Calls for the rules that release held network requests.
