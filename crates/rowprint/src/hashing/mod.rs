//! The portable hash at work: hash columns, SQL, tickets and repeated rows.
