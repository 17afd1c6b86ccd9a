"""The systems that HS-K is compared with. They are no part of the package."""
