groups:
  - name: retries
    rules:
      - alert: HighRetryRate
        # The second condition keeps a few failures on a quiet host from firing it.
        expr: |
          sum by (name, host) (rate(retry_retries_total[5m]))
            / sum by (name, host) (rate(retry_attempts_total[5m])) > 0.2
          and sum by (name, host) (rate(retry_attempts_total[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of attempts are retried"
