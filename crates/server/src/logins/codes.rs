//! Pairing codes: short enough to type, so they work once, expire, and cannot be guessed at speed.

use std::collections::VecDeque;

use beckon_web::ws_types::{DeviceId, Millis, Rights};
use sha2::{Digest, Sha256};

/// Crockford's base 32, which leaves out the letters that look like digits.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const LIFETIME: Millis = 10 * 60_000;
const MAX_LIVE_CODES: usize = 100;
const MAX_WRONG_GUESSES: usize = 10;
const GUESS_WINDOW: Millis = 60_000;

/// Why a code was not accepted.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodeRefusal {
    #[error("this pairing code is wrong, used or expired: run `beckon pair` for a new one")]
    Wrong,
    #[error("too many wrong pairing codes: wait a minute and try again")]
    TooManyGuesses,
}

/// The newest codes. They live only in memory, as hashes.
#[derive(Default)]
pub struct Codes {
    /// Oldest first.
    live: VecDeque<Code>,
    wrong_guesses: Vec<Millis>,
}

struct Code {
    hash: [u8; 32],
    expires_at: Millis,
    rights: Rights,
    /// Who has used it.
    user: Option<DeviceId>,
}

impl Codes {
    /// A new code of 50 random bits, and when it expires.
    pub fn issue(&mut self, rights: Rights, now: Millis) -> (String, Millis) {
        let group = || -> String {
            (0..5)
                .map(|_| char::from(ALPHABET[rand::random_range(0..32)]))
                .collect()
        };
        let code = format!("{}-{}", group(), group());
        if self.live.len() == MAX_LIVE_CODES {
            self.live.pop_front();
        }
        self.live.push_back(Code {
            hash: digest(&code),
            expires_at: now + LIFETIME,
            rights,
            user: None,
        });
        (code, now + LIFETIME)
    }

    /// The rights that a code gives.
    ///
    /// Guesses are counted for the whole server: behind a proxy, every client has the same address.
    pub fn check(&mut self, typed: &str, now: Millis) -> Result<Rights, CodeRefusal> {
        self.wrong_guesses
            .retain(|&at| now.abs_diff(at) < GUESS_WINDOW);
        if self.wrong_guesses.len() >= MAX_WRONG_GUESSES {
            return Err(CodeRefusal::TooManyGuesses);
        }
        let typed = digest(typed);
        let is_typed =
            |code: &&Code| code.hash == typed && code.user.is_none() && now < code.expires_at;
        if let Some(code) = self.live.iter().find(is_typed) {
            return Ok(code.rights);
        }
        self.wrong_guesses.push(now);
        Err(CodeRefusal::Wrong)
    }

    /// Notes that a device has used a code, which then works no more.
    pub fn spend(&mut self, typed: &str, device: DeviceId) {
        let typed = digest(typed);
        if let Some(code) = self.live.iter_mut().find(|code| code.hash == typed) {
            code.user = Some(device);
        }
    }

    /// The device that has used a code.
    pub fn user_of(&self, typed: &str) -> Option<DeviceId> {
        let typed = digest(typed);
        self.live
            .iter()
            .find(|code| code.hash == typed)?
            .user
            .clone()
    }
}

/// Case, spaces, dashes and look-alike letters make no difference.
fn digest(typed: &str) -> [u8; 32] {
    let plain: Vec<u8> = typed
        .bytes()
        .filter(u8::is_ascii_alphanumeric)
        .map(|letter| match letter.to_ascii_uppercase() {
            b'O' => b'0',
            b'I' | b'L' => b'1',
            other => other,
        })
        .collect();
    Sha256::digest(plain).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_until_it_is_spent_or_expires() {
        let mut codes = Codes::default();
        let (first, expiry) = codes.issue(Rights::View, 0);
        let (second, _) = codes.issue(Rights::View, 0);
        codes.spend(&first, "phone".into());
        assert_eq!(codes.user_of(&first), Some("phone".into()));
        assert_eq!(codes.user_of(&second), None);
        assert_eq!(codes.check(&first, 1), Err(CodeRefusal::Wrong));
        assert_eq!(codes.check(&second, expiry - 1), Ok(Rights::View));
        assert_eq!(codes.check(&second, expiry), Err(CodeRefusal::Wrong));
    }

    #[test]
    fn typing_is_forgiven() {
        assert_eq!(digest("AB01C-1DEFG"), digest(" abolc idefg\n"));
        assert_ne!(digest("AB01C-1DEFG"), digest("AB01C-1DEFH"));
    }

    #[test]
    fn after_ten_wrong_guesses_even_the_right_code_waits_a_minute() {
        let mut codes = Codes::default();
        let (code, _) = codes.issue(Rights::View, 0);
        for _ in 0..MAX_WRONG_GUESSES {
            assert_eq!(codes.check("", 0), Err(CodeRefusal::Wrong));
        }
        assert_eq!(
            codes.check(&code, GUESS_WINDOW - 1),
            Err(CodeRefusal::TooManyGuesses)
        );
        assert_eq!(codes.check(&code, GUESS_WINDOW), Ok(Rights::View));
    }
}
