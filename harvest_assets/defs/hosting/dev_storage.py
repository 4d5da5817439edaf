"""Points plain `dagster dev`, whose storage is otherwise thrown away, at the store's runs and events."""

from typing import Any

from dagster._serdes import ConfigurableClassData

from harvest_assets.defs.pooled_storage import PooledEventLogStorage, PooledRunStorage
from harvest_assets.defs.storage_creation import history_folder
from harvest_assets.store.home import Home


class StoreRuns(PooledRunStorage):
    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: object) -> "StoreRuns":
        return cls.from_local(history_folder(Home.from_env()), inst_data)


class StoreEvents(PooledEventLogStorage):
    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: object) -> "StoreEvents":
        return cls(history_folder(Home.from_env()), inst_data)
