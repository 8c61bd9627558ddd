"""Backups in Azurite."""

import azure_test as azurite
from backup_test import BackupCase


class Backups(BackupCase):
    start_azurite = classmethod(azurite.Case.start_azurite.__func__)

    @classmethod
    def setUpClass(cls):
        cls.start_azurite(f"http://127.0.0.1:10000/{azurite.ACCOUNT}")

    def test_with_the_accounts_key(self):
        self.start_with({azurite.STORE: self.store | {"account_key": "${env.STORE_SECRET}"}}, azurite.KEY)
        self.restores(f"{azurite.STORE}/key")

    def test_with_a_sas(self):
        self.start_with({azurite.STORE: self.store | {"sas": "${env.STORE_SECRET}"}}, azurite.sas(permission="rwl"))
        self.restores(f"{azurite.STORE}/sas")
