"""The whole product on a generated scene."""
