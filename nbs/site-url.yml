# The host in the sitemap. The Pages workflow replaces it with the published address.
website:
  site-url: http://localhost:8000
