---
galaxy_info:
  author: The nodevitals developers
  description: Scraping, alerts and dashboards for nodevitals
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms: [{name: GenericLinux, versions: [all]}]
