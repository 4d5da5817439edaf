load_from:
  - python_module:
      module_name: harvest_assets.definitions
      location_name: harvest
