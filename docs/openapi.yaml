components:
  schemas:
    AppliedRoutes:
      additionalProperties: false
      properties:
        added:
          items:
            type: string
          type: array
        changed:
          items:
            type: string
          type: array
        tenant:
          type: string
        unchanged:
          items:
            type: string
          type: array
      required:
        - tenant
        - added
        - changed
        - unchanged
      type: object
    Backlog:
      additionalProperties: false
      properties:
        due_callbacks:
          description: Callbacks that are still being tried
          format: int64
          type: integer
        failed:
          format: int64
          type: integer
        max_bytes:
          description: New jobs stop at 80% of it
          format: int64
          type: integer
        oldest_due_ms:
          description: How long the longest-due waiting job has been due
          format: double
          type: number
        running:
          format: int64
          type: integer
        set_aside:
          items:
            $ref: "#/components/schemas/SetAside"
          type: array
        stored_bytes:
          format: int64
          type: integer
        undelivered_callbacks:
          format: int64
          type: integer
        waiting:
          format: int64
          type: integer
      required:
        - waiting
        - running
        - failed
        - due_callbacks
        - undelivered_callbacks
        - oldest_due_ms
        - stored_bytes
        - max_bytes
        - set_aside
      type: object
    Breaker:
      additionalProperties: false
      properties:
        host:
          type: string
        probe_at:
          description: When an open breaker lets the next probe through
          format: date-time
          type: string
        probing:
          description: A probe is under way
          type: boolean
        since:
          format: date-time
          type: string
        state:
          description: held is opened by an operator
          enum:
            - closed
            - open
            - held
          type: string
        tenant:
          type: string
      required:
        - tenant
        - host
        - state
        - since
      type: object
    BreakerName:
      additionalProperties: false
      properties:
        host:
          description: A host with its port, or a URL. The port is 443 unless given
          type: string
        tenant:
          type: string
      required:
        - tenant
        - host
      type: object
    Bulk:
      additionalProperties: false
      properties:
        dry_run:
          description: Only count them
          type: boolean
        filter:
          $ref: "#/components/schemas/Filter"
        ids:
          items:
            type: string
          maxItems: 1000
          type:
            - array
            - "null"
      type: object
    CallbackView:
      additionalProperties: false
      properties:
        attempts:
          format: int64
          type: integer
        host:
          type: string
        next_attempt_at:
          format: date-time
          type: string
        state:
          enum:
            - pending
            - delivered
            - undelivered
            - cancelled
          type: string
        status:
          format: int64
          type: integer
      required:
        - state
        - host
        - attempts
      type: object
    Change:
      additionalProperties: false
      properties:
        at:
          format: date-time
          type: string
        detail:
          type: string
        kind:
          examples:
            - key_revoked
          type: string
        name:
          description: What was changed
          type: string
        tenant:
          type: string
      required:
        - at
        - kind
      type: object
    Credential:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        header:
          type: string
        hosts:
          items:
            type: string
          type: array
        id:
          type: string
        name:
          type: string
        rotated_at:
          format: date-time
          type: string
        template:
          type: string
        tenant:
          type: string
      required:
        - id
        - tenant
        - name
        - hosts
        - header
        - template
        - created_at
      type: object
    CredentialSpec:
      additionalProperties: false
      properties:
        header:
          description: Authorization unless given
          type: string
        hosts:
          description: "Where the secret may go: api.example.com, or *.example.com"
          items:
            type: string
          type:
            - array
            - "null"
        name:
          type: string
        passphrase:
          description: What callers send in X-Proxy-Master-Key. It is never stored
          type: string
          writeOnly: true
        secret:
          type: string
          writeOnly: true
        template:
          description: Bearer {{secret}} unless given
          type: string
      required:
        - name
        - hosts
        - secret
        - passphrase
      type: object
    ErrorDetail:
      additionalProperties: false
      properties:
        location:
          description: Where the error occurred, e.g. 'body.items[3].tags' or 'path.thing-id'
          type: string
        message:
          description: Error message text
          type: string
        value:
          description: The value at the given location
      type: object
    ErrorModel:
      additionalProperties: false
      properties:
        detail:
          description: A human-readable explanation specific to this occurrence of the problem.
          examples:
            - Property foo is required but is missing.
          type: string
        errors:
          description: Optional list of individual error details
          items:
            $ref: "#/components/schemas/ErrorDetail"
          type:
            - array
            - "null"
        instance:
          description: A URI reference that identifies the specific occurrence of the problem.
          examples:
            - https://example.com/error-log/abc123
          format: uri
          type: string
        status:
          description: HTTP status code
          examples:
            - 400
          format: int64
          type: integer
        title:
          description: A short, human-readable summary of the problem type. This value should not change between occurrences of the error.
          examples:
            - Bad Request
          type: string
        type:
          default: about:blank
          description: A URI reference to human-readable documentation for the error.
          examples:
            - https://example.com/errors/example
          format: uri
          type: string
      type: object
    Filter:
      additionalProperties: false
      properties:
        callback:
          description: "Jobs only: none, pending, delivered, undelivered or cancelled"
          type: string
        cause:
          description: "Jobs only: why its try gave no answer, such as connect or timeout"
          type: string
        host:
          description: The first target's host, with its port or without
          type: string
        key:
          description: The caller's idempotency key
          type: string
        outcome:
          description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
          type: string
        reason:
          description: "Jobs only: why the job failed, such as expired or retries_spent"
          type: string
        since:
          description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
          type: string
        state:
          description: waiting, running, answered, failed or cancelled
          type: string
        status:
          description: For a job the upstream's status, for a request the caller's
          format: int64
          type: integer
        tenant:
          type: string
        trace:
          description: A trace id, or a traceparent
          type: string
        until:
          description: Like since
          type: string
      type: object
    JobCount:
      additionalProperties: false
      properties:
        count:
          format: int64
          type: integer
      required:
        - count
      type: object
    JobGroup:
      additionalProperties: false
      properties:
        cause:
          type: string
        host:
          type: string
        jobs:
          format: int64
          type: integer
        key_answered:
          description: Those whose idempotency key has been answered since
          format: int64
          type: integer
        maybe_applied:
          description: Those that may have been applied
          format: int64
          type: integer
        reason:
          type: string
        status:
          format: int64
          type: integer
        tenant:
          type: string
      required:
        - tenant
        - host
        - reason
        - cause
        - jobs
        - maybe_applied
        - key_answered
      type: object
    Key:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        expires_at:
          format: date-time
          type: string
        id:
          description: key_ and the first 16 hex digits of the key's SHA-256
          type: string
        label:
          type: string
        revoked_at:
          format: date-time
          type: string
        state:
          enum:
            - active
            - expired
            - revoked
          type: string
        tenant:
          type: string
      required:
        - id
        - tenant
        - state
        - created_at
      type: object
    KeySpec:
      additionalProperties: false
      properties:
        expires:
          description: How long the key works, or an RFC 3339 time or date. For ever unless given
          examples:
            - 90d
          type: string
        label:
          description: What the key is for
          type: string
        tenant:
          description: It is made if it does not exist
          type: string
      required:
        - tenant
      type: object
    NewKey:
      additionalProperties: false
      properties:
        created_at:
          format: date-time
          type: string
        expires_at:
          format: date-time
          type: string
        id:
          description: key_ and the first 16 hex digits of the key's SHA-256
          type: string
        key:
          description: The value of X-MirApi-Key. It is shown this once
          type: string
        label:
          type: string
        revoked_at:
          format: date-time
          type: string
        state:
          enum:
            - active
            - expired
            - revoked
          type: string
        tenant:
          type: string
        webhook_secret:
          description: The tenant's secret for verifying callbacks
          type: string
      required:
        - key
        - webhook_secret
        - id
        - tenant
        - state
        - created_at
      type: object
    PageChange:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: "#/components/schemas/Change"
          type: array
        next:
          description: The cursor of the next page. A page may be short, or empty, and still have one
          type: string
      required:
        - items
      type: object
    PageRequest:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: "#/components/schemas/Request"
          type: array
        next:
          description: The cursor of the next page. A page may be short, or empty, and still have one
          type: string
      required:
        - items
      type: object
    PageView:
      additionalProperties: false
      properties:
        items:
          items:
            $ref: "#/components/schemas/View"
          type: array
        next:
          description: The cursor of the next page. A page may be short, or empty, and still have one
          type: string
      required:
        - items
      type: object
    Preview:
      additionalProperties: false
      properties:
        answered:
          description: Replayable jobs that had an answer, and were picked by its status
          format: int64
          type: integer
        callback_only:
          description: Only callbacks would be sent
          type: boolean
        key_answered:
          description: Matched jobs whose idempotency key has been answered since. A filter leaves them out
          format: int64
          type: integer
        key_protected:
          description: Matched writes that may have been applied, at an upstream that still remembers their idempotency key. They are included
          format: int64
          type: integer
        matched:
          description: The jobs that were asked for
          format: int64
          type: integer
        maybe_applied:
          description: Matched writes that may have been applied, and that no idempotency key protects. A filter leaves them out, unless told to include them
          format: int64
          type: integer
        replayable:
          description: Those of them that would be replayed
          format: int64
          type: integer
        superseded:
          description: Matched jobs whose idempotency key a newer job has. A filter leaves them out
          format: int64
          type: integer
      required:
        - matched
        - replayable
        - maybe_applied
        - key_protected
        - superseded
        - key_answered
        - answered
        - callback_only
      type: object
    Request:
      additionalProperties: false
      properties:
        at:
          description: When it finished
          format: date-time
          type: string
        attempts:
          format: int64
          type: integer
        code:
          description: The gateway's error code, when it made the reply
          type: string
        duration_ms:
          format: double
          type: number
        host:
          type: string
        id:
          type: string
        maybe_applied:
          description: Hosts where the write may have been applied
          items:
            type: string
          type:
            - array
            - "null"
        method:
          type: string
        outcome:
          enum:
            - answered
            - rescued
            - replayed
            - failed
            - refused
            - queued
            - abandoned
          type: string
        rescue:
          type: string
        route:
          type: string
        run:
          description: The run of the job that ended
          format: int64
          type: integer
        status:
          format: int64
          type: integer
        tenant:
          type: string
        trace_id:
          type: string
      required:
        - id
        - at
        - tenant
        - method
        - outcome
        - attempts
        - duration_ms
      type: object
    Rotation:
      additionalProperties: false
      properties:
        overlap:
          description: "How long the old secret signs beside the new one: 24h unless given, 0 to stop it now"
          examples:
            - 24h
          type: string
      type: object
    Secrets:
      additionalProperties: false
      properties:
        passphrase:
          description: What callers send in X-Proxy-Master-Key. It is never stored
          type: string
          writeOnly: true
        secret:
          type: string
          writeOnly: true
      required:
        - secret
        - passphrase
      type: object
    SetAside:
      additionalProperties: false
      properties:
        at:
          format: date-time
          type: string
        error:
          type: string
        sequence:
          description: Where it is in the stream MIRAPI_JOBS
          format: int64
          minimum: 0
          type: integer
      required:
        - sequence
        - at
        - error
      type: object
    Settings:
      additionalProperties: false
      properties:
        card_exempt_fields:
          description: Fields that hold ids which look like card numbers
          items:
            type: string
          type: array
        store_share:
          description: The part of the job store that the tenant may fill, from 0 to 1. 0 sets no limit
          format: double
          type: number
        volatile_headers:
          description: Headers that change per call, and so do not tell requests apart
          items:
            type: string
          type: array
      type: object
    Spec:
      additionalProperties: false
      properties:
        filter:
          $ref: "#/components/schemas/Filter"
        identity_key:
          description: Replaces the Authorization that the jobs were sent with
          type: string
          writeOnly: true
        ids:
          items:
            type: string
          maxItems: 1000
          type:
            - array
            - "null"
        include_maybe_applied:
          description: Let a filter also pick writes that may have been applied, where no idempotency key protects a resend
          type: boolean
        new_key:
          description: Send a new upstream idempotency key, so that the upstream does not repeat a stored error
          type: boolean
        rate:
          description: "How fast runs start: 100/1s unless given"
          examples:
            - 100/1s
          type: string
      type: object
    Status:
      additionalProperties: false
      properties:
        callback_only:
          type: boolean
        ended_at:
          format: date-time
          type: string
        error:
          description: Why the first of them could not
          type: string
        failed:
          description: Jobs that could not be replayed
          format: int64
          type: integer
        id:
          type: string
        picks:
          description: The ids or the filter, and the options
          type: string
        rate:
          type: string
        replayed:
          format: int64
          type: integer
        skipped:
          description: Jobs that had been replayed, purged or answered by the time that their turn came
          format: int64
          type: integer
        started_at:
          format: date-time
          type: string
        state:
          enum:
            - running
            - done
            - cancelled
          type: string
        total:
          format: int64
          type: integer
      required:
        - id
        - state
        - picks
        - callback_only
        - rate
        - started_at
        - total
        - replayed
        - skipped
        - failed
      type: object
    Step:
      additionalProperties: false
      properties:
        action:
          enum:
            - finish
            - try_again
            - next_target
            - give_up
          type: string
        at:
          description: When an attempt or a callback's try began, or when another step happened
          format: date-time
          type: string
        attempts:
          format: int64
          type: integer
        cause:
          description: Why the try gave no answer
          type: string
        code:
          type: string
        duration_ms:
          format: double
          type: number
        host:
          type: string
        kind:
          enum:
            - accepted
            - attempt
            - finished
            - callback
          type: string
        may_have_arrived:
          type: boolean
        maybe_applied:
          items:
            type: string
          type:
            - array
            - "null"
        number:
          description: Of the attempt or the callback's try. Absent when it was held back
          format: int64
          type: integer
        offset_ms:
          description: From the request's arrival to then
          format: double
          type: number
        outcome:
          type: string
        probe:
          type: boolean
        reason:
          description: Why that action was chosen
          type: string
        redirect_count:
          description: Redirect responses that the attempt received
          format: int64
          type: integer
        rescue:
          type: string
        run:
          format: int64
          type: integer
        shared_from:
          description: The request whose reply or job this one shared
          type: string
        status:
          format: int64
          type: integer
        story:
          description: The step in plain words
          type: string
        target:
          description: The target's position, from 0
          format: int64
          type: integer
        upstream_request_id:
          type: string
        wait_ms:
          description: The wait that follows
          format: double
          type: number
      required:
        - kind
        - at
        - offset_ms
        - story
      type: object
    StepView:
      additionalProperties: false
      properties:
        at:
          format: date-time
          type: string
        cause:
          type: string
        host:
          type: string
        kind:
          enum:
            - attempt
            - interrupted
            - gave_up
            - cancelled
            - callback
            - replayed
            - callback_replayed
            - skipped
            - shared
            - restored
          type: string
        run:
          format: int64
          type: integer
        status:
          format: int64
          type: integer
      required:
        - at
        - run
        - kind
      type: object
    Target:
      additionalProperties: false
      properties:
        auth_header:
          type: string
        auth_template:
          type: string
        body_map:
          type: string
        credential_id:
          description: The id or name of a stored credential.
          type: string
        extract_map:
          type: string
        fallback_field:
          description: A reply whose field holds fallback_value is a failure.
          type: string
        fallback_value:
          type: string
        priority:
          description: Lower goes first. Targets without one follow, as listed.
          format: int64
          type: integer
        set_body:
          description: An object of constants, merged into the body.
        set_headers:
          additionalProperties:
            type: string
          description: Constant headers. An empty value removes the header.
          type: object
        target_url:
          type: string
        timeout_ms:
          description: The limit on one attempt.
          format: int64
          type: integer
      required:
        - target_url
      type: object
    Tenant:
      additionalProperties: false
      properties:
        card_exempt_fields:
          items:
            type: string
          type: array
        created_at:
          format: date-time
          type: string
        credentials:
          format: int64
          type: integer
        name:
          type: string
        routes:
          format: int64
          type: integer
        store_share:
          format: double
          type: number
        volatile_headers:
          items:
            type: string
          type: array
      required:
        - name
        - created_at
        - card_exempt_fields
        - volatile_headers
        - store_share
        - routes
        - credentials
      type: object
    TenantRoute:
      additionalProperties: false
      properties:
        headers:
          additionalProperties:
            type: string
          description: Defaults for control headers. The request's own win.
          type: object
        route_key:
          description: The name that callers send in X-Route-Key.
          type: string
        stagger:
          description: In a race, the wait before each further target starts.
          type: string
        strategy:
          enum:
            - priority
            - race
          type: string
        targets:
          items:
            $ref: "#/components/schemas/Target"
          type:
            - array
            - "null"
        tenant:
          type: string
      required:
        - tenant
        - route_key
        - strategy
        - targets
      type: object
    TenantSpec:
      additionalProperties: false
      properties:
        name:
          type: string
      required:
        - name
      type: object
    Timeline:
      additionalProperties: false
      properties:
        arrived_at:
          format: date-time
          type: string
        host:
          type: string
        id:
          type: string
        method:
          type: string
        outcome:
          description: That of the last finished step
          type: string
        path:
          description: The first target's path, without the query
          type: string
        route:
          type: string
        steps:
          items:
            $ref: "#/components/schemas/Step"
          type: array
        tenant:
          type: string
        trace_id:
          type: string
      required:
        - id
        - tenant
        - arrived_at
        - steps
      type: object
    View:
      additionalProperties: false
      properties:
        accepted_at:
          format: date-time
          type: string
        attempts:
          description: Attempts of this run
          format: int64
          type: integer
        callback:
          $ref: "#/components/schemas/CallbackView"
        cause:
          description: Why the try gave no answer
          type: string
        deadline:
          format: date-time
          type: string
        earlier_steps:
          description: Steps before those of the history
          format: int64
          type: integer
        ended_at:
          format: date-time
          type: string
        history:
          description: The latest steps, oldest first
          items:
            $ref: "#/components/schemas/StepView"
          type:
            - array
            - "null"
        host:
          description: The first target's host and port
          type: string
        id:
          type: string
        key_answered:
          description: Another request with its idempotency key has been answered since
          type: boolean
        maybe_applied:
          description: Hosts where the write may have been applied
          items:
            type: string
          type:
            - array
            - "null"
        message:
          type: string
        method:
          type: string
        next_attempt_at:
          format: date-time
          type: string
        reason:
          description: Why the job failed
          type: string
        rescued:
          type: string
        route:
          type: string
        run:
          description: Counts from 1; each replay starts the next
          format: int64
          type: integer
        state:
          enum:
            - waiting
            - running
            - answered
            - failed
            - cancelled
          type: string
        status:
          description: The upstream's status
          format: int64
          type: integer
        tenant:
          type: string
        trace_id:
          type: string
      required:
        - id
        - tenant
        - state
        - method
        - host
        - run
        - attempts
        - accepted_at
        - deadline
      type: object
    WebhookSecret:
      additionalProperties: false
      properties:
        old_secret_until:
          description: Until then, callbacks are also signed with the secret before
          format: date-time
          type: string
        tenant:
          type: string
        webhook_secret:
          type: string
      required:
        - tenant
        - webhook_secret
      type: object
  securitySchemes:
    token:
      scheme: bearer
      type: http
info:
  description: Everything that an operator of mirapi does. Errors are RFC 9457 problem documents.
  title: mirapi admin API
  version: "1"
openapi: 3.1.0
paths:
  /v1/backup:
    get:
      description: A backup that fails midway still ends as a zip archive, whose manifest.json has an error. `mirapi backup` checks for that.
      operationId: backup
      responses:
        "200":
          content:
            application/zip: {}
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Download a backup, which does not hold the gateway's secret
      tags:
        - backup
  /v1/breakers:
    get:
      operationId: listBreakers
      parameters:
        - description: All tenants unless given
          explode: false
          in: query
          name: tenant
          schema:
            description: All tenants unless given
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Breaker"
                type:
                  - array
                  - "null"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: List breakers that are open or held, or have been lately
      tags:
        - breakers
  /v1/breakers/hold:
    post:
      operationId: holdBreaker
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/BreakerName"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Breaker"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Hold everything of a tenant's back from a host
      tags:
        - breakers
  /v1/breakers/release:
    post:
      operationId: releaseBreaker
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/BreakerName"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Breaker"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Close a breaker
      tags:
        - breakers
  /v1/changes:
    get:
      operationId: listChanges
      parameters:
        - explode: false
          in: query
          name: limit
          schema:
            default: 50
            format: int64
            maximum: 1000
            minimum: 1
            type: integer
        - description: The next of the page before
          explode: false
          in: query
          name: cursor
          schema:
            description: The next of the page before
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PageChange"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: List what operators have changed
      tags:
        - changes
  /v1/credentials:
    get:
      operationId: listCredentials
      parameters:
        - description: All tenants unless given
          explode: false
          in: query
          name: tenant
          schema:
            description: All tenants unless given
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Credential"
                type:
                  - array
                  - "null"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: List credentials, without their secrets
      tags:
        - credentials
  /v1/credentials/{tenant}:
    post:
      operationId: addCredential
      parameters:
        - in: path
          name: tenant
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CredentialSpec"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Credential"
          description: Created
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Store a credential
      tags:
        - credentials
  /v1/credentials/{tenant}/{name}:
    delete:
      operationId: deleteCredential
      parameters:
        - in: path
          name: tenant
          required: true
          schema:
            type: string
        - in: path
          name: name
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Delete a credential, by name or id
      tags:
        - credentials
  /v1/credentials/{tenant}/{name}/secret:
    put:
      operationId: rotateCredential
      parameters:
        - in: path
          name: tenant
          required: true
          schema:
            type: string
        - in: path
          name: name
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Secrets"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Credential"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Replace the secret of a credential, by name or id
      tags:
        - credentials
  /v1/jobs:
    get:
      operationId: listJobs
      parameters:
        - description: waiting, running, answered, failed or cancelled
          explode: false
          in: query
          name: state
          schema:
            description: waiting, running, answered, failed or cancelled
            type: string
        - description: "Jobs only: none, pending, delivered, undelivered or cancelled"
          explode: false
          in: query
          name: callback
          schema:
            description: "Jobs only: none, pending, delivered, undelivered or cancelled"
            type: string
        - description: "Jobs only: why the job failed, such as expired or retries_spent"
          explode: false
          in: query
          name: reason
          schema:
            description: "Jobs only: why the job failed, such as expired or retries_spent"
            type: string
        - description: "Jobs only: why its try gave no answer, such as connect or timeout"
          explode: false
          in: query
          name: cause
          schema:
            description: "Jobs only: why its try gave no answer, such as connect or timeout"
            type: string
        - description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
          explode: false
          in: query
          name: outcome
          schema:
            description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
            type: string
        - description: For a job the upstream's status, for a request the caller's
          explode: false
          in: query
          name: status
          schema:
            description: For a job the upstream's status, for a request the caller's
            format: int64
            type: integer
        - explode: false
          in: query
          name: tenant
          schema:
            type: string
        - description: The first target's host, with its port or without
          explode: false
          in: query
          name: host
          schema:
            description: The first target's host, with its port or without
            type: string
        - description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
          explode: false
          in: query
          name: since
          schema:
            description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
            type: string
        - description: Like since
          explode: false
          in: query
          name: until
          schema:
            description: Like since
            type: string
        - description: The caller's idempotency key
          explode: false
          in: query
          name: key
          schema:
            description: The caller's idempotency key
            type: string
        - description: A trace id, or a traceparent
          explode: false
          in: query
          name: trace
          schema:
            description: A trace id, or a traceparent
            type: string
        - explode: false
          in: query
          name: limit
          schema:
            default: 50
            format: int64
            maximum: 1000
            minimum: 1
            type: integer
        - description: The next of the page before
          explode: false
          in: query
          name: cursor
          schema:
            description: The next of the page before
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PageView"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: List jobs
      tags:
        - jobs
  /v1/jobs/backlog:
    get:
      operationId: getBacklog
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Backlog"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Show the state of the job store
      tags:
        - jobs
  /v1/jobs/cancel:
    post:
      operationId: cancelJobs
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Bulk"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JobCount"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Cancel unfinished jobs
      tags:
        - jobs
  /v1/jobs/count:
    get:
      operationId: countJobs
      parameters:
        - description: waiting, running, answered, failed or cancelled
          explode: false
          in: query
          name: state
          schema:
            description: waiting, running, answered, failed or cancelled
            type: string
        - description: "Jobs only: none, pending, delivered, undelivered or cancelled"
          explode: false
          in: query
          name: callback
          schema:
            description: "Jobs only: none, pending, delivered, undelivered or cancelled"
            type: string
        - description: "Jobs only: why the job failed, such as expired or retries_spent"
          explode: false
          in: query
          name: reason
          schema:
            description: "Jobs only: why the job failed, such as expired or retries_spent"
            type: string
        - description: "Jobs only: why its try gave no answer, such as connect or timeout"
          explode: false
          in: query
          name: cause
          schema:
            description: "Jobs only: why its try gave no answer, such as connect or timeout"
            type: string
        - description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
          explode: false
          in: query
          name: outcome
          schema:
            description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
            type: string
        - description: For a job the upstream's status, for a request the caller's
          explode: false
          in: query
          name: status
          schema:
            description: For a job the upstream's status, for a request the caller's
            format: int64
            type: integer
        - explode: false
          in: query
          name: tenant
          schema:
            type: string
        - description: The first target's host, with its port or without
          explode: false
          in: query
          name: host
          schema:
            description: The first target's host, with its port or without
            type: string
        - description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
          explode: false
          in: query
          name: since
          schema:
            description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
            type: string
        - description: Like since
          explode: false
          in: query
          name: until
          schema:
            description: Like since
            type: string
        - description: The caller's idempotency key
          explode: false
          in: query
          name: key
          schema:
            description: The caller's idempotency key
            type: string
        - description: A trace id, or a traceparent
          explode: false
          in: query
          name: trace
          schema:
            description: A trace id, or a traceparent
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JobCount"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Count jobs
      tags:
        - jobs
  /v1/jobs/groups:
    get:
      operationId: groupJobs
      parameters:
        - description: waiting, running, answered, failed or cancelled
          explode: false
          in: query
          name: state
          schema:
            description: waiting, running, answered, failed or cancelled
            type: string
        - description: "Jobs only: none, pending, delivered, undelivered or cancelled"
          explode: false
          in: query
          name: callback
          schema:
            description: "Jobs only: none, pending, delivered, undelivered or cancelled"
            type: string
        - description: "Jobs only: why the job failed, such as expired or retries_spent"
          explode: false
          in: query
          name: reason
          schema:
            description: "Jobs only: why the job failed, such as expired or retries_spent"
            type: string
        - description: "Jobs only: why its try gave no answer, such as connect or timeout"
          explode: false
          in: query
          name: cause
          schema:
            description: "Jobs only: why its try gave no answer, such as connect or timeout"
            type: string
        - description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
          explode: false
          in: query
          name: outcome
          schema:
            description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
            type: string
        - description: For a job the upstream's status, for a request the caller's
          explode: false
          in: query
          name: status
          schema:
            description: For a job the upstream's status, for a request the caller's
            format: int64
            type: integer
        - explode: false
          in: query
          name: tenant
          schema:
            type: string
        - description: The first target's host, with its port or without
          explode: false
          in: query
          name: host
          schema:
            description: The first target's host, with its port or without
            type: string
        - description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
          explode: false
          in: query
          name: since
          schema:
            description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
            type: string
        - description: Like since
          explode: false
          in: query
          name: until
          schema:
            description: Like since
            type: string
        - description: The caller's idempotency key
          explode: false
          in: query
          name: key
          schema:
            description: The caller's idempotency key
            type: string
        - description: A trace id, or a traceparent
          explode: false
          in: query
          name: trace
          schema:
            description: A trace id, or a traceparent
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/JobGroup"
                type:
                  - array
                  - "null"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Count jobs by host and cause
      tags:
        - jobs
  /v1/jobs/purge:
    post:
      operationId: purgeJobs
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Bulk"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JobCount"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Remove jobs that have ended
      tags:
        - jobs
  /v1/jobs/{id}:
    get:
      operationId: getJob
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/View"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Show a job and its history
      tags:
        - jobs
  /v1/keys:
    get:
      operationId: listKeys
      parameters:
        - description: All tenants unless given
          explode: false
          in: query
          name: tenant
          schema:
            description: All tenants unless given
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Key"
                type:
                  - array
                  - "null"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: List keys
      tags:
        - keys
    post:
      operationId: createKey
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/KeySpec"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/NewKey"
          description: Created
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Make a key, and its tenant if needed
      tags:
        - keys
  /v1/keys/{id}:
    delete:
      operationId: revokeKey
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Key"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Revoke a key
      tags:
        - keys
  /v1/replays:
    get:
      operationId: listReplays
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Status"
                type:
                  - array
                  - "null"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: List the replays of the last 14 days
      tags:
        - replays
    post:
      operationId: startReplay
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Spec"
        required: true
      responses:
        "202":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Status"
          description: Accepted
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Run jobs again, or send their callbacks again
      tags:
        - replays
  /v1/replays/preview:
    post:
      operationId: previewReplay
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Spec"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Preview"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Count what a replay would do
      tags:
        - replays
  /v1/replays/{id}:
    delete:
      operationId: cancelReplay
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Status"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Cancel a replay
      tags:
        - replays
    get:
      operationId: getReplay
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Status"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Show a replay's progress
      tags:
        - replays
  /v1/requests:
    get:
      operationId: listRequests
      parameters:
        - description: waiting, running, answered, failed or cancelled
          explode: false
          in: query
          name: state
          schema:
            description: waiting, running, answered, failed or cancelled
            type: string
        - description: "Jobs only: none, pending, delivered, undelivered or cancelled"
          explode: false
          in: query
          name: callback
          schema:
            description: "Jobs only: none, pending, delivered, undelivered or cancelled"
            type: string
        - description: "Jobs only: why the job failed, such as expired or retries_spent"
          explode: false
          in: query
          name: reason
          schema:
            description: "Jobs only: why the job failed, such as expired or retries_spent"
            type: string
        - description: "Jobs only: why its try gave no answer, such as connect or timeout"
          explode: false
          in: query
          name: cause
          schema:
            description: "Jobs only: why its try gave no answer, such as connect or timeout"
            type: string
        - description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
          explode: false
          in: query
          name: outcome
          schema:
            description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
            type: string
        - description: For a job the upstream's status, for a request the caller's
          explode: false
          in: query
          name: status
          schema:
            description: For a job the upstream's status, for a request the caller's
            format: int64
            type: integer
        - explode: false
          in: query
          name: tenant
          schema:
            type: string
        - description: The first target's host, with its port or without
          explode: false
          in: query
          name: host
          schema:
            description: The first target's host, with its port or without
            type: string
        - description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
          explode: false
          in: query
          name: since
          schema:
            description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
            type: string
        - description: Like since
          explode: false
          in: query
          name: until
          schema:
            description: Like since
            type: string
        - description: The caller's idempotency key
          explode: false
          in: query
          name: key
          schema:
            description: The caller's idempotency key
            type: string
        - description: A trace id, or a traceparent
          explode: false
          in: query
          name: trace
          schema:
            description: A trace id, or a traceparent
            type: string
        - explode: false
          in: query
          name: limit
          schema:
            default: 50
            format: int64
            maximum: 1000
            minimum: 1
            type: integer
        - description: The next of the page before
          explode: false
          in: query
          name: cursor
          schema:
            description: The next of the page before
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PageRequest"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Search finished requests
      tags:
        - requests
  /v1/requests/tail:
    get:
      operationId: tailRequests
      parameters:
        - description: waiting, running, answered, failed or cancelled
          explode: false
          in: query
          name: state
          schema:
            description: waiting, running, answered, failed or cancelled
            type: string
        - description: "Jobs only: none, pending, delivered, undelivered or cancelled"
          explode: false
          in: query
          name: callback
          schema:
            description: "Jobs only: none, pending, delivered, undelivered or cancelled"
            type: string
        - description: "Jobs only: why the job failed, such as expired or retries_spent"
          explode: false
          in: query
          name: reason
          schema:
            description: "Jobs only: why the job failed, such as expired or retries_spent"
            type: string
        - description: "Jobs only: why its try gave no answer, such as connect or timeout"
          explode: false
          in: query
          name: cause
          schema:
            description: "Jobs only: why its try gave no answer, such as connect or timeout"
            type: string
        - description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
          explode: false
          in: query
          name: outcome
          schema:
            description: "Requests only: answered, rescued, replayed, failed, refused, queued or abandoned"
            type: string
        - description: For a job the upstream's status, for a request the caller's
          explode: false
          in: query
          name: status
          schema:
            description: For a job the upstream's status, for a request the caller's
            format: int64
            type: integer
        - explode: false
          in: query
          name: tenant
          schema:
            type: string
        - description: The first target's host, with its port or without
          explode: false
          in: query
          name: host
          schema:
            description: The first target's host, with its port or without
            type: string
        - description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
          explode: false
          in: query
          name: since
          schema:
            description: How long ago (6h, 2d), or an RFC 3339 time or date. It bounds when a job was accepted, or a request finished
            type: string
        - description: Like since
          explode: false
          in: query
          name: until
          schema:
            description: Like since
            type: string
        - description: The caller's idempotency key
          explode: false
          in: query
          name: key
          schema:
            description: The caller's idempotency key
            type: string
        - description: A trace id, or a traceparent
          explode: false
          in: query
          name: trace
          schema:
            description: A trace id, or a traceparent
            type: string
      responses:
        "200":
          content:
            application/x-ndjson:
              schema:
                $ref: "#/components/schemas/Request"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Stream requests as they finish, one to a line
      tags:
        - requests
  /v1/requests/{id}:
    get:
      operationId: getRequest
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Timeline"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Show a request's timeline
      tags:
        - requests
  /v1/routes:
    get:
      operationId: listRoutes
      parameters:
        - description: All tenants unless given
          explode: false
          in: query
          name: tenant
          schema:
            description: All tenants unless given
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/TenantRoute"
                type:
                  - array
                  - "null"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: List routes
      tags:
        - routes
    post:
      operationId: applyRoutes
      parameters:
        - description: Names the file in errors
          explode: false
          in: query
          name: filename
          schema:
            description: Names the file in errors
            type: string
      requestBody:
        content:
          application/yaml:
            schema:
              contentMediaType: application/octet-stream
              format: binary
              type: string
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AppliedRoutes"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Store all routes of a YAML or JSON file, or none
      tags:
        - routes
  /v1/routes/{tenant}/{name}:
    delete:
      operationId: deleteRoute
      parameters:
        - in: path
          name: tenant
          required: true
          schema:
            type: string
        - in: path
          name: name
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Delete a route
      tags:
        - routes
  /v1/tenants:
    get:
      operationId: listTenants
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Tenant"
                type:
                  - array
                  - "null"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: List tenants
      tags:
        - tenants
    post:
      operationId: createTenant
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/TenantSpec"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Tenant"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Make a tenant, unless it exists
      tags:
        - tenants
  /v1/tenants/{tenant}:
    get:
      operationId: getTenant
      parameters:
        - in: path
          name: tenant
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Tenant"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Show a tenant's settings
      tags:
        - tenants
    patch:
      operationId: configureTenant
      parameters:
        - in: path
          name: tenant
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Settings"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Tenant"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Change a tenant's settings
      tags:
        - tenants
  /v1/tenants/{tenant}/webhook-secret:
    get:
      operationId: getWebhookSecret
      parameters:
        - in: path
          name: tenant
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/WebhookSecret"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Show the secret that signs a tenant's callbacks
      tags:
        - tenants
    post:
      operationId: rotateWebhookSecret
      parameters:
        - in: path
          name: tenant
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Rotation"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/WebhookSecret"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Replace that secret
      tags:
        - tenants
security:
  - token: []
